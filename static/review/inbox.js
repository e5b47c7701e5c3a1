// The inbox: its keys, and a selection that outlasts the list's live updates.

import { pressKey } from "./keys.js";

const list = document.querySelector("#inbox-tasks");
const bulk = document.querySelector("#bulk");
const question = document.querySelector("#bulk-question");
const retryQuestion = document.querySelector("#retry-question");
const selected = new Set();
const boxes = () => [...list.querySelectorAll("[name=task]")];

function showSelection() {
  const present = boxes();
  for (const box of present) box.checked = selected.has(box.value);
  const count = present.filter((box) => box.checked).length;
  const all = list.querySelector("[data-all]");
  if (all) Object.assign(all, { checked: count > 0 && count === present.length, indeterminate: count > 0 && count < present.length });
  if (!count) question.close();
  bulk.hidden = !count;
  bulk.querySelector("[data-count]").textContent = count;
}

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return pressKey(event, document.querySelector("dialog[open]") ?? document);
  if (!bulk || !event.target.matches("main, body, #bulk :is(input, select), #inbox-tasks input")) return;
  // As on a task, Enter means accept. Here it only opens the question, in which Cancel has the focus.
  event.preventDefault();
  if (!bulk.hidden && !question.open && !retryQuestion.open && !event.repeat) bulk.querySelector("[name=ask][value=accept]").click();
});

if (bulk) {
  new MutationObserver(showSelection).observe(list, { childList: true, subtree: true, characterData: true, attributes: true });
  list.addEventListener("change", ({ target }) => {
    for (const box of "all" in target.dataset ? boxes() : [target]) selected[target.checked ? "add" : "delete"](box.value);
    showSelection();
  });

  for (const dialog of [question, retryQuestion]) {
    new MutationObserver(() => {
      if (dialog.childElementCount && !dialog.closest("[hidden]") && !dialog.open) dialog.showModal();
    }).observe(dialog, { childList: true });
    dialog.addEventListener("click", (event) => {
      // The second click of a double click was aimed at whatever lay here before the question opened.
      if (event.detail > 1) event.preventDefault();
      else if (event.target.closest("[data-closes]")) dialog.close();
    });
  }

  const results = document.querySelector("#bulk-results");
  new MutationObserver(() => {
    if (results.querySelector("[data-acted]")) selected.clear();
    if (results.querySelector("[data-comment-saved]")) bulk.elements.comment.value = "";
    question.close();
    retryQuestion.close();
    showSelection();
    results.scrollIntoView({ block: "center" });
  }).observe(results, { childList: true });
}
