// The dialogs of the run page, and the selection on the list of runs.
(() => {
  document.addEventListener("click", ({ target }) => {
    document.getElementById(target.closest("[data-dialog]")?.dataset.dialog)?.showModal();
    target.closest("[data-close]")?.closest("dialog").close();
  });

  function countSelection() {
    const boxes = [...document.querySelectorAll("#selection [name=run]")];
    const count = boxes.filter((box) => box.checked).length;
    const all = document.querySelector("[data-select-all]");
    if (!all) return;
    all.checked = count > 0 && count === boxes.length;
    all.indeterminate = count > 0 && count < boxes.length;
    document.querySelector("[data-selected-count]").textContent = count;
  }

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-select-all]")) {
      for (const box of target.form.querySelectorAll("[name=run]")) box.checked = target.checked;
    }
    countSelection();
  });
  document.addEventListener("reset", () => setTimeout(countSelection));
  addEventListener("pageshow", countSelection);

  document.addEventListener("htmx:after:settle", ({ target }) => {
    countSelection();
    // A link in the panel is replaced along with it, which would send the keyboard back to the top.
    if (target.id === "run-side" && document.activeElement === document.body) {
      document.getElementById("run-panel").focus({ preventScroll: true });
    }
    // The server answers a rerun that went through with nothing, and anything else with the form.
    if (target.id === "rerun" && !target.firstElementChild) target.close();
    else if (target.id === "rerun" && !target.open) target.showModal();
  });
})();
