// Shows how an example set's file is read, whenever the file or a choice changes. Nothing is imported.
(() => {
  let pending;
  document.addEventListener("change", async ({ target }) => {
    const form = target.closest("#example-upload");
    if (form && target.name === "documents") {
      target.setCustomValidity(target.files.length > Number(target.dataset.most) ? target.dataset.tooMany : "");
      target.reportValidity();
    }
    if (!form || ["name", "features", "documents"].includes(target.name)) return;
    const preview = document.getElementById("example-preview");
    pending?.abort();
    if (!form.elements.file.files.length) return preview.replaceChildren();
    preview.style.opacity = 0.4; // Emptying it would move the button from under a click.
    const { signal } = (pending = new AbortController());
    const body = new FormData(form);
    body.delete("documents");
    body.set("preview", "on");
    try {
      const reply = await fetch(location.href, { method: "POST", body, signal, redirect: "error" });
      if (!reply.ok) throw new Error(reply.statusText);
      preview.innerHTML = await reply.text();
    } catch {
      if (!signal.aborted) preview.textContent = preview.dataset.failed;
    }
    if (!signal.aborted) preview.style.opacity = "";
  });
})();
