// The YAML view of the flow editor: line numbers, marks for faults, and indenting.
import * as store from "./store.js";

const source = document.getElementById("source");
const gutter = document.querySelector(".source-lines");
const INDENT = "  ";
let tabLeaves = false;

function number() {
  const count = source.value.split("\n").length;
  while (gutter.children.length > count) gutter.lastChild.remove();
  for (let line = gutter.children.length + 1; line <= count; line++) {
    gutter.appendChild(document.createElement("div")).textContent = line;
  }
  gutter.scrollTop = source.scrollTop;
}

export function markFaults() {
  for (const line of gutter.querySelectorAll(".faulty")) line.classList.remove("faulty");
  for (const fault of document.querySelectorAll(".fault:not([data-warning])")) gutter.children[fault.dataset.line - 1]?.classList.add("faulty");
}

export function goToLine(line) {
  const lines = source.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  source.focus();
  source.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  source.scrollTop = (line - 4) * gutter.firstChild.offsetHeight;
}

// Unlike setting the value, this keeps the browser's undo history.
const type = (text) => document.execCommand("insertText", false, text);
const lineStart = () => source.value.slice(0, source.selectionStart).lastIndexOf("\n") + 1;

function indent(outwards) {
  if (!outwards && source.selectionStart === source.selectionEnd) return type(INDENT);
  const start = lineStart();
  const end = `${source.value}\n`.indexOf("\n", Math.max(source.selectionStart, source.selectionEnd - 1));
  const lines = source.value.slice(start, end);
  const moved = outwards ? lines.replace(/^ {1,2}/gm, "") : lines.replace(/^/gm, INDENT);
  source.setSelectionRange(start, end);
  type(moved);
  source.setSelectionRange(start, start + moved.length);
}

source.addEventListener("keydown", (event) => {
  if (event.isComposing || event.key === "Shift") return;
  if (event.key === "Tab" && !tabLeaves) {
    event.preventDefault();
    indent(event.shiftKey);
  } else if (event.key === "Enter") {
    event.preventDefault();
    const line = source.value.slice(lineStart(), source.selectionStart);
    type(`\n${line.match(/^ */)[0]}${line.endsWith(":") ? INDENT : ""}`);
  }
  tabLeaves = event.key === "Escape";
});
source.addEventListener("input", () => {
  number();
  const text = source.value;
  store.type("source", () => ({ source: text }));
});
source.addEventListener("scroll", () => (gutter.scrollTop = source.scrollTop));

store.onChange((view, cause) => {
  if (cause !== "edit" || store.isAhead("source") || source.value === view.source) return;
  source.value = view.source;
  number();
});
