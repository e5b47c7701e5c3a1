// The side panel. The server writes its forms; each control names the key that it edits.
import { cardOf, viewport } from "./canvas.js";
import { edit, enter, isAhead, onChange, select, state, type } from "./store.js";

const panel = document.getElementById("panel");
const pathOf = (element) => JSON.parse(element.closest("[data-path]")?.dataset.path ?? "[]");
const startsWith = (path, start) => start.every((key, index) => key === path[index]);
const fieldAt = (path) => [...panel.querySelectorAll(".field")].find((field) => startsWith(path, pathOf(field)));
// A value's box is known by its key, because it may have been shown before the server gave it an id.
const keyAt = (path) => JSON.stringify(path[0] === "nodes" ? path.slice(2) : path);
const keyOf = (control) => (control.matches("textarea") ? keyAt(pathOf(control)) : control.id);
const controlFor = (key) => [...panel.querySelectorAll("textarea")].find((each) => keyOf(each) === key) ?? document.getElementById(key);
let shownFor;
let drawing = false;
let renamed = null;

// A request made just after a rename still has the old name, until the panel is drawn again.
function following({ node, path, ...rest }) {
  const now = node === renamed?.from && state.view.selected === renamed.to ? renamed.to : node;
  return { ...rest, node: now, path: path[0] === "nodes" ? path.with(1, now) : path };
}

// A one-line field, such as the node's name, is sent only once it is complete.
const isBeingTyped = (control) => control.type === "text" && control.value !== (control.sent ?? control.defaultValue);

function draw({ panel: html, selected }) {
  const [same, active, { scrollTop }] = [selected === shownFor || (shownFor === renamed?.from && selected === renamed?.to), document.activeElement, panel];
  const [focused, { selectionStart, selectionEnd }] = [panel.contains(active), active];
  const open = same ? [...panel.querySelectorAll("details")].map(({ id, open }) => [id, open]) : [];
  const ahead = same ? [...panel.querySelectorAll("textarea, select, input")].filter((each) => isAhead(keyOf(each)) || isBeingTyped(each)) : [];
  const awaited = same ? [...panel.querySelectorAll("[data-adding]")].filter((each) => isAhead(each.dataset.adding)) : [];
  drawing = true;
  panel.innerHTML = html ?? "";
  drawing = false;
  shownFor = selected;
  for (const menu of panel.querySelectorAll(".offer")) menu.append(document.getElementById("offers").content.cloneNode(true));
  for (const [id, was] of open) document.getElementById(id)?.toggleAttribute("open", was);
  for (const field of awaited) document.getElementById(field.dataset.nameBox)?.form.before(field);
  const again = focused ? (controlFor(keyOf(active)) ?? panel) : null;
  for (const old of ahead) {
    const fresh = controlFor(keyOf(old));
    if (fresh) Object.assign(fresh, { value: old.value, checked: old.checked, sent: old.sent });
  }
  again?.focus({ preventScroll: true });
  if (again?.value === active.value && selectionStart != null) again.setSelectionRange(selectionStart, selectionEnd);
  panel.scrollTop = same ? scrollTop : 0;
}

function showFaults({ faults, selected }) {
  for (const note of panel.querySelectorAll(".field-error")) note.textContent = "";
  for (const control of panel.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  for (const { path, message } of faults) {
    if (selected ? !startsWith(path, ["nodes", selected]) : path[0] === "nodes") continue;
    const field = fieldAt(path);
    const note = field?.querySelector(".field-error") ?? document.getElementById("other-faults");
    const place = field ? "" : path.slice(selected ? 2 : 0).join(".");
    note?.append(`${place ? `${place}: ` : ""}${message}\n`);
    field?.querySelector("[data-kind]").setAttribute("aria-invalid", "true");
  }
}

export async function goToKey(path) {
  await select(path[0] === "nodes" ? (path[1] ?? "") : "");
  const control = fieldAt(path)?.querySelector("[data-kind]");
  control?.closest("details")?.setAttribute("open", "");
  (control ?? panel).focus();
}

// Inside braces a field goes in bare. Elsewhere it gets its own, and it replaces a lone field.
function insert(control, field) {
  if (/^\{\{\s*[\p{L}\d_.]+\s*\}\}$/u.test(control.value) && [0, control.value.length].includes(control.selectionStart)) control.select();
  const before = control.value.slice(0, control.selectionStart);
  const inside = before.lastIndexOf("{{") > before.lastIndexOf("}}");
  control.focus();
  document.execCommand("insertText", false, inside ? field : `{{ ${field} }}`);
}

function act(control) {
  const { do: action, kind } = control.dataset;
  const other = action === "connect" ? control.value : control.closest("[data-other]")?.dataset.other;
  const text = control.type === "checkbox" && !control.checked ? "" : control.value;
  const request = { do: action, node: shownFor, other, path: pathOf(control), text, kind };
  const make = () => {
    const made = following(request);
    if (action === "rename") renamed = { from: made.node, to: text.trim() };
    return made;
  };
  // A value stays on screen, so it is sent again if it does not get through. A command is for the user to repeat.
  if (["set", "rename", "require", "depend"].includes(action)) enter(control.id, () => ({ edit: make() }));
  else edit(make);
}

// Takes the typing for a new field's value until the server has drawn that field.
function showNewField(nameBox, path, adding) {
  const [field, head, label, box] = ["div", "div", "label", "textarea"].map((tag) => document.createElement(tag));
  [field.className, head.className] = ["field", "field-head"];
  Object.assign(field.dataset, { path: JSON.stringify(path), adding, nameBox: nameBox.id });
  Object.assign(box, { id: adding, rows: 1, className: "mono", spellcheck: false });
  Object.assign(label, { htmlFor: box.id, textContent: path.at(-1) });
  box.dataset.kind = "any";
  head.append(label);
  field.append(head, box);
  nameBox.form.before(field);
  return box;
}

export function commitName() {
  const name = document.getElementById("node-name");
  if (drawing || !name || !isBeingTyped(name)) return;
  name.sent = name.value;
  act(name);
}

panel.addEventListener("input", ({ target }) => {
  if (!target.matches("textarea")) return;
  const request = { do: "set", node: shownFor, path: pathOf(target), text: target.value };
  const key = keyOf(target);
  type(key, () => ({ edit: following({ ...request, kind: (controlFor(key) ?? target).dataset.kind }) }));
});
panel.addEventListener("change", ({ target }) => {
  if (drawing) return;
  if (target.matches(".offer")) {
    insert(target.closest(".field").querySelector("textarea"), target.value);
    target.value = "";
  } else if (target.dataset.do && target.id !== "node-name") act(target);
});
panel.addEventListener("focusout", commitName);
panel.addEventListener("click", ({ target }) => target.closest("button[data-do]") && act(target.closest("button")));
panel.addEventListener("submit", (event) => {
  event.preventDefault();
  const [input] = event.target.elements;
  const [path, text] = [pathOf(event.target), input.value.trim()];
  const request = { do: "key", node: shownFor, path, text };
  const adding = `${input.id}:${text}`;
  input.value = "";
  // An input field of the flow has no value to type, so the next keys are the next name.
  const hasValue = text && path[0] !== "input_schema";
  const next = hasValue ? (controlFor(keyAt([...path, text])) ?? showNewField(input, [...path, text], adding)) : input;
  next.focus();
  next.select();
  enter(adding, () => ({ edit: following(request) }));
});
panel.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && target.id === "node-name" && !event.isComposing) commitName();
  if (key === "Escape") {
    if (target.id === "node-name") target.value = target.sent ?? target.defaultValue;
    (cardOf(state.view.selected) ?? viewport.frame).focus();
  }
  // An arrow on a closed menu would choose its first entry, which here acts at once.
  if (key.startsWith("Arrow") && target.matches(".offer, #need-new") && target.showPicker) {
    event.preventDefault();
    target.showPicker();
  }
  // A new line is Shift+Enter, unless the control is for several.
  const oneLine = target.matches("textarea:not([data-kind=lines])") && !/\n|^[[{](?!\{)/.test(target.value);
  if (key === "Enter" && oneLine && !event.shiftKey && !event.isComposing) event.preventDefault();
});

onChange((view, cause) => {
  if (cause === "edit") draw(view);
  showFaults(view);
  for (const section of panel.querySelectorAll(".policy")) {
    section.classList.toggle("used", [...section.querySelectorAll("[data-kind]")].some(({ value }) => value));
  }
});
