// The dialogs of the run page, and the selection on the list of runs.
(() => {
  document.addEventListener("click", ({ target }) => {
    document.getElementById(target.closest("[data-dialog]")?.dataset.dialog)?.showModal();
    target.closest("[data-close]")?.closest("dialog").close();
  });

  // Kept here, since newer runs push ticked rows off the page, and a live update may redraw their boxes.
  const picked = new Set();
  const boxes = () => [...document.querySelectorAll("#run-table [name=run]")];

  function showSelection() {
    const elsewhere = document.getElementById("picked-elsewhere");
    if (!elsewhere) return;
    const shown = boxes();
    for (const box of shown) box.checked = picked.has(box.value);
    const ticked = new Set(shown.filter((box) => box.checked).map((box) => box.value));
    const hidden = (value) => Object.assign(document.createElement("input"), { type: "checkbox", name: "run", value, checked: true });
    elsewhere.replaceChildren(...[...picked].filter((id) => !ticked.has(id)).map(hidden));
    document.querySelector("[data-selected-count]").textContent = picked.size;
    const all = document.querySelector("[data-select-all]");
    if (!all) return;
    all.checked = ticked.size > 0 && ticked.size === shown.length;
    all.indeterminate = ticked.size > 0 && ticked.size < shown.length;
  }

  function pick(changed, checked) {
    for (const box of changed) picked[checked ? "add" : "delete"](box.value);
    showSelection();
  }

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-select-all]")) pick(boxes(), target.checked);
    else if (target.matches("#run-table [name=run]")) pick([target], target.checked);
  });
  document.addEventListener("reset", () => {
    picked.clear();
    setTimeout(showSelection);
  });
  addEventListener("pageshow", () => pick(boxes().filter((box) => box.checked), true));

  // What was typed in the rerun dialog, by step and tab, until the rerun goes through.
  const typed = new Map();
  document.addEventListener("input", ({ target }) => {
    if (target.matches("#rerun textarea")) typed.set(target.dataset.draft, target.value);
  });

  function restoreTyped(dialog) {
    const area = dialog.querySelector("textarea");
    if (!dialog.firstElementChild) typed.clear();
    if (!area || !typed.has(area.dataset.draft) || area.value === typed.get(area.dataset.draft)) return;
    area.value = typed.get(area.dataset.draft);
    // The preview of the change follows, once htmx listens to the new form.
    setTimeout(() => area.dispatchEvent(new Event("input", { bubbles: true })));
  }

  document.addEventListener("htmx:after:settle", ({ target }) => {
    if (target.id === "main") picked.clear(); // Another filter was chosen.
    showSelection();
    if (target.id === "rerun") restoreTyped(target);
    // A link in the panel is replaced along with it, which would send the keyboard back to the top.
    if (target.id === "run-side" && document.activeElement === document.body) {
      document.getElementById("run-panel").focus({ preventScroll: true });
    }
    // The server answers a rerun that went through with nothing, and anything else with the form.
    if (target.id === "rerun" && !target.firstElementChild) target.close();
    else if (target.id === "rerun" && !target.open) target.showModal();
  });
})();
