// The inbox: its keys, and a selection that outlasts the list's live updates.

import { pressKey } from "./keys.js";

const list = document.querySelector("#inbox-tasks");
const bulk = document.querySelector("#bulk");
const selected = new Set();
const boxes = () => [...list.querySelectorAll("[name=task]")];

function showSelection() {
  const present = boxes();
  for (const box of present) box.checked = selected.has(box.value);
  const count = present.filter((box) => box.checked).length;
  const all = list.querySelector("[data-all]");
  if (all) Object.assign(all, { checked: count > 0 && count === present.length, indeterminate: count > 0 && count < present.length });
  if (!count) bulk.querySelector("dialog").close();
  bulk.hidden = !count;
  bulk.querySelector("[data-count]").textContent = count;
}

document.addEventListener("keydown", (event) => {
  // Enter in the comment would send the form by its first button, and so accept everything.
  if (event.key === "Enter" && event.target.matches("#bulk input")) event.preventDefault();
  else pressKey(event, document.querySelector("dialog[open]") ?? document);
});

if (bulk) {
  new MutationObserver(showSelection).observe(list, { childList: true, subtree: true, characterData: true, attributes: true });
  list.addEventListener("change", ({ target }) => {
    for (const box of "all" in target.dataset ? boxes() : [target]) selected[target.checked ? "add" : "delete"](box.value);
    showSelection();
  });
  bulk.addEventListener("click", ({ target }) => {
    if (target.closest("[data-opens]")) bulk.querySelector("dialog").showModal();
    if (target.closest("[data-closes]")) bulk.querySelector("dialog").close();
  });
  const results = document.querySelector("#bulk-results");
  new MutationObserver(() => {
    selected.clear();
    bulk.reset();
    showSelection();
    results.scrollIntoView({ block: "center" });
  }).observe(results, { childList: true });
}
