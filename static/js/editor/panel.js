// The side panel. The server writes its forms; each control names the key that it edits.
import { cardOf, viewport } from "./canvas.js";
import { edit, enter, isAhead, onChange, select, state, type } from "./store.js";

const panel = document.getElementById("panel");
const pathOf = (element) => JSON.parse(element.closest("[data-path]")?.dataset.path ?? "[]");
const startsWith = (path, start) => start.every((key, index) => key === path[index]);
const fieldAt = (path) => [...panel.querySelectorAll(".field")].find((field) => startsWith(path, pathOf(field)));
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
  const focused = panel.contains(active);
  const open = same ? [...panel.querySelectorAll("details")].map(({ id, open }) => [id, open]) : [];
  const ahead = same ? [...panel.querySelectorAll("textarea, select, input")].filter((each) => isAhead(each.id) || isBeingTyped(each)) : [];
  drawing = true;
  panel.innerHTML = html ?? "";
  drawing = false;
  shownFor = selected;
  for (const menu of panel.querySelectorAll(".offer")) menu.append(document.getElementById("offers").content.cloneNode(true));
  for (const [id, was] of open) document.getElementById(id)?.toggleAttribute("open", was);
  const again = focused ? (document.getElementById(active.id) ?? panel) : null;
  for (const old of ahead) {
    const fresh = document.getElementById(old.id);
    if (fresh) Object.assign(fresh, { value: old.value, checked: old.checked, sent: old.sent });
  }
  again?.focus({ preventScroll: true });
  if (again?.value === active.value && active.selectionStart != null) again.setSelectionRange(active.selectionStart, active.selectionEnd);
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

export function commitName() {
  const name = document.getElementById("node-name");
  if (drawing || !name || !isBeingTyped(name)) return;
  name.sent = name.value;
  act(name);
}

panel.addEventListener("input", ({ target }) => {
  if (!target.matches("textarea")) return;
  const request = { do: "set", node: shownFor, path: pathOf(target), text: target.value, kind: target.dataset.kind };
  type(target.id, () => ({ edit: following(request) }));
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
panel.addEventListener("submit", async (event) => {
  event.preventDefault();
  const [input] = event.target.elements;
  const [path, text] = [pathOf(event.target), input.value.trim()];
  const request = { do: "key", node: shownFor, path, text };
  input.sent = input.value;
  await enter(`${input.id}:${text}`, () => ({ edit: following(request) }));
  fieldAt([...path, text])?.querySelector("textarea")?.focus();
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
