// The pages of files: a refusal before a long upload, a preview that follows its choices, and its stages.
(() => {
  document.addEventListener("change", ({ target }) => {
    if (target.matches("input[data-most-bytes]")) {
      target.setCustomValidity(target.files[0]?.size > Number(target.dataset.mostBytes) ? target.dataset.tooLarge : "");
      target.reportValidity();
    } else if (target.closest("#reading")) {
      // The preview on screen is no longer what was chosen.
      document.getElementById("start-rows")?.setAttribute("disabled", "");
      sessionStorage.setItem("reading-focus", target.id);
      target.form.requestSubmit();
    }
  });
  document.addEventListener("click", ({ target }) => {
    document.getElementById(target.closest("[data-dialog]")?.dataset.dialog)?.showModal();
    target.closest("[data-close]")?.closest("dialog").close();
  });
  document.getElementById(sessionStorage.getItem("reading-focus"))?.focus();
  sessionStorage.removeItem("reading-focus");

  // Forms need the page's token, so a new stage is a new page rather than a live fragment.
  let leaving = false;
  document.addEventListener("submit", () => (leaving = true));
  document.addEventListener("htmx:after:settle", () => {
    const [shown, live] = ["#upload", "#upload-live > [data-stage]"].map((each) => document.querySelector(each)?.dataset.stage);
    if (shown !== live && !leaving) {
      leaving = true;
      location.reload();
    }
  });
})();
