// The flow editor: its three views, and the keys that work in all of them.
import "./gestures.js";
import "./palette.js";
import { commitName, goToKey } from "./panel.js";
import { save } from "./saving.js";
import { goToLine, markFaults } from "./source.js";
import { inTurn, notify, onChange, redo, root, state, undo } from "./store.js";
import { prepareTestRun } from "./test-run.js";

const faults = document.getElementById("faults");
let summary;

function show(view) {
  return inTurn(() => {
    root.dataset.view = view;
    for (const tab of root.querySelectorAll("[data-show]")) tab.ariaCurrent = tab.dataset.show === view ? "true" : null;
    for (const part of root.querySelectorAll("[data-in]")) part.hidden = !part.dataset.in.includes(view);
    notify("edit");
  });
}

onChange((view, cause) => {
  if (view.summary !== summary) faults.innerHTML = summary = view.summary;
  markFaults();
  document.getElementById("undo").disabled = !state.past.length;
  document.getElementById("redo").disabled = !state.future.length;
  if (root.dataset.view === "test" && cause === "edit") prepareTestRun();
});

root.addEventListener("click", async ({ target }) => {
  const [view, fault] = [target.closest("[data-show]")?.dataset.show, target.closest(".fault")?.dataset];
  if (view) show(view);
  else if (target.closest("#undo")) undo();
  else if (target.closest("#redo")) redo();
  else if (fault && root.dataset.view === "canvas" && state.view.canvas !== null) goToKey(JSON.parse(fault.place));
  else if (fault) await show("yaml"), goToLine(Number(fault.line) || 1);
});

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]")) return;
  const [key, command] = [event.key?.toLowerCase(), event.ctrlKey || event.metaKey];
  const typing = event.target.matches("textarea, input:not([type=checkbox])");
  if (command && key === "s") commitName(), save();
  else if (typing) return;
  else if (command && (key === "y" || (key === "z" && event.shiftKey))) redo();
  else if (command && key === "z") undo();
  else if (key === "/" && root.dataset.view === "canvas") document.getElementById("find").focus();
  else return;
  event.preventDefault();
});

show("canvas");
