// Joins the form to the document: a focused field shows its source, and a picked line fills the field.

import { isLocked, sayNotTaken } from "../pace.js";
import { isPaused } from "../typeahead.js";
import { labelOf, readLine, setValue, valueOf } from "./fields.js";
import { Lines } from "./lines.js";
import { Viewer } from "./viewer.js";

const CONTROL = "#answer [data-takes]";
const MOST_READINGS = 8;
const LONGEST_QUOTE = 60;
const WARNINGS = /^(ambiguous|no(?!Field|Source))/;

let filling = null;
// A browser keeps a picture at hand for as long as a script holds it.
let ahead = [];

/** Starts the viewer of a task that has just been shown. `root` is null if the task has no document. */
export function openDocuments(root) {
  filling = null;
  if (!root) return;
  const viewer = new Viewer(root);
  if (root.querySelector(".viewer-filling")) filling = new Filling(viewer);
  viewer.shown.then(() => {
    ahead = root.dataset.next.split(" ").filter(Boolean).map((src) => Object.assign(new Image(), { fetchPriority: "low", src }));
    ahead[0]?.decode().catch(() => {});
  });
}

class Filling {
  #control = null;
  #fills = [];

  constructor(viewer) {
    this.viewer = viewer;
    this.bar = viewer.root.querySelector(".viewer-filling");
    this.readings = this.bar.querySelector(".viewer-readings");
    this.buttons = Object.fromEntries([...this.bar.querySelectorAll("[data-fills]")].map((each) => [each.dataset.fills, each]));
    this.lines = new Lines(viewer, {
      pick: (line, how) => this.#pick(line, how),
      say: (message, text) => this.#say(message, text),
      leave: () => this.#refocus(),
    });
    this.buttons.pick.onclick = () => this.openLines();
    this.buttons.undo.onclick = () => this.undo();
    this.buttons.add.onclick = () => (this.buttons.add.ariaPressed = String(this.buttons.add.ariaPressed !== "true"));
    this.readings.addEventListener("keydown", (event) => this.#pressInReadings(event));
    this.hasSources = Boolean(document.querySelector(`${CONTROL}[data-source]`));
    if (this.hasSources) viewer.shown.then(() => this.lines.load());
    this.#say("noField");
  }

  /** The field to fill. A redrawn form has other controls, which may have one another's names. */
  get control() {
    return this.#control?.isConnected ? this.#control : null;
  }

  /** The last fill, unless the field has been changed since. */
  get lastFill() {
    const fill = this.#fills.at(-1);
    return fill?.control.isConnected && valueOf(fill.control) === fill.value ? fill : null;
  }

  aimAt(control) {
    if (control !== this.#control) this.buttons.add.ariaPressed = "false";
    this.#control?.removeAttribute("data-target");
    this.#control = control;
    control.toggleAttribute("data-target", true);
    this.buttons.add.hidden = control.dataset.takes !== "text";
    const source = sourceOf(control);
    this.viewer.showSource(source);
    this.#say(this.hasSources && !source ? "noSource" : "ready");
    if (control.matches("textarea, [type=text]")) this.lines.load();
  }

  openLines() {
    const control = this.control ?? document.querySelector(CONTROL);
    if (!control) return;
    if (!this.control) this.aimAt(control);
    const source = sourceOf(control);
    this.lines.open(source?.page === this.viewer.page ? source.box : null);
  }

  undo() {
    if (isLocked() || isPaused()) return sayNotTaken();
    if (!this.lastFill) return this.refresh();
    const { control, before, source } = this.#fills.pop();
    control.dataset.source = source;
    setValue(control, before);
    this.aimAt(control);
    this.#refocus();
    this.#say("undone");
  }

  refresh() {
    this.buttons.undo.hidden = !this.lastFill;
  }

  #pick(line, { adds, staysOpen }) {
    if (!this.control) return this.#say("noField");
    const how = { adds: adds || this.buttons.add.ariaPressed === "true" };
    const { readings, problem } = readLine(this.control, line.text, how);
    const source = { index: this.viewer.index, page: this.viewer.page, box: line.box };
    // A caption and its figure are often read as two lines.
    const figure = !readings.length && !/\d/.test(line.text) && this.lines.rightOf(line);
    if (figure) return this.#pick(figure, { adds, staysOpen });
    if (!readings.length) return this.#say(problem, line.text);
    if (readings.length === 1) return this.#fill(readings[0], source, staysOpen);
    this.#say("ambiguous");
    this.readings.append(...readings.slice(0, MOST_READINGS).map((reading) => Object.assign(document.createElement("button"), {
      type: "button", className: "button small", textContent: reading.text, onclick: () => this.#fill(reading, source),
    })));
    this.readings.firstChild.focus({ preventScroll: true });
  }

  #fill({ value, text }, source, staysOpen) {
    const { control } = this;
    if (!control) return this.#say("noField");
    if (isLocked() || isPaused()) return sayNotTaken();
    this.#fills.push({ control, value, before: valueOf(control), source: control.dataset.source ?? "" });
    control.dataset.source = JSON.stringify(source);
    setValue(control, value);
    this.viewer.showSource(source);
    if (!staysOpen) this.#refocus();
    this.#say("filled", text);
  }

  #refocus() {
    const { control } = this;
    (control?.querySelector("input:checked") ?? control?.querySelector("input") ?? control ?? this.viewer.frame).focus();
  }

  #pressInReadings(event) {
    const step = { ArrowRight: "nextSibling", ArrowDown: "nextSibling", ArrowLeft: "previousSibling", ArrowUp: "previousSibling" }[event.key];
    if (step) event.target[step]?.focus();
    else if (event.key === "Escape") this.#refocus();
    else return;
    event.preventDefault();
  }

  /** `message` names a `data-` attribute of the bar. Any other name shows the text alone. */
  #say(message, text = "") {
    const quoted = message === "noLines" || text.length <= LONGEST_QUOTE ? text : `…${text.slice(-LONGEST_QUOTE)}`;
    const parts = { field: this.control ? labelOf(this.control) : "", text: quoted };
    const status = this.bar.querySelector("[role=status]");
    status.textContent = (this.bar.dataset[message] ?? "{text}").replace(/\{(field|text)\}/g, (_, name) => parts[name]);
    status.parentElement.classList.toggle("is-warning", WARNINGS.test(message));
    this.readings.replaceChildren();
    this.refresh();
  }
}

// The proposal's sources are all in the first document.
function sourceOf({ dataset }) {
  return dataset.source ? { index: 0, ...JSON.parse(dataset.source) } : null;
}

document.addEventListener("focusin", ({ target }) => {
  const control = target.closest(CONTROL);
  if (control) filling?.aimAt(control);
});

document.addEventListener("input", () => filling?.refresh());

document.addEventListener("keydown", (event) => {
  const { key, target, altKey, ctrlKey, metaKey, shiftKey } = event;
  if (!filling || document.querySelector("dialog[open]")) return;
  const isUndo = key.toLowerCase() === "z" && (ctrlKey || metaKey) && !shiftKey && filling.lastFill;
  // In any other text box, the browser's own undo is meant.
  if (isUndo && (target === filling.lastFill.control || !target.matches("textarea, #answer [type=text]"))) filling.undo();
  else if (key === "ArrowDown" && altKey && target.closest(CONTROL) && !target.matches("select")) filling.openLines();
  else return;
  event.preventDefault();
});
