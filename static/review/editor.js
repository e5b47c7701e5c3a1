// The browser's part of a form over a JSON value. The server draws it, reads it and works out what changed.

import { sayNotTaken } from "./pace.js";
import { hasWaiting, pauseDuring } from "./typeahead.js";

const CONTROLS = "textarea, select, input:not([type=hidden], [type=radio]), input:checked, [type=radio]:not([role=radiogroup]:has(:checked) *)";
const TEXT = "textarea, input[type=text]";

const originals = new WeakMap();
let composition = null;
let changing = "";

document.addEventListener("compositionstart", () => {
  composition = new Promise((ended) => document.addEventListener("compositionend", ended, { once: true }));
  composition.then(() => (composition = null));
});

function isEdited(control) {
  if (control.matches("select")) return !control.selectedOptions[0]?.defaultSelected;
  return control.matches("[type=radio], [type=checkbox]")
    ? control.checked !== control.defaultChecked
    : control.value !== control.defaultValue;
}

/** What to post so as to draw the editor again as it is now. Text that is as it was drawn can be left out. */
export function entriesOf(editor) {
  const needed = (control) =>
    control.matches("[type=radio], [type=checkbox]")
      ? control.checked
      : control.matches("[type=hidden], [aria-invalid]") || isEdited(control);
  const controls = [...editor.querySelectorAll("[name]")].filter(needed);
  return Object.fromEntries(controls.map((control) => [control.name, control.value]));
}

/** Keeps the form of the proposal, so that `discard` need not wait for the server. */
export function keepOriginal(editor) {
  const beside = editor.parentElement.querySelector("template[data-original]")?.content;
  originals.set(editor, document.importNode(beside?.firstElementChild ?? editor, true));
}

export function discard(editor) {
  editor.replaceChildren(...originals.get(editor).cloneNode(true).childNodes);
  editor.removeAttribute("data-dirty");
  htmx.process(editor);
}

/** Says whether the form was drawn. It is not if the request fails, or if `isStale` says so when the reply comes. */
export async function redraw(editor, values, isStale = () => false) {
  // htmx adds the controls in and around the source, and nothing may be posted but these values.
  const source = document.querySelector("#announcer");
  const drawn = editor.firstElementChild;
  const check = (event) => isStale() && event.preventDefault();
  source.addEventListener("htmx:after:request", check);
  await htmx.ajax("POST", editor.dataset.redraw, { source, target: editor, values });
  source.removeEventListener("htmx:after:request", check);
  return !drawn.isConnected;
}

export function focusIn(element) {
  const first = element?.querySelector(CONTROLS) ?? element?.querySelector("button");
  first?.focus();
  return first;
}

/** Whether the change under way gives the fields other names, so that a button no longer means what it did. */
export const isRenaming = () => /^(remove|raw) /.test(changing);

export const buttonFor = (editor, change) => editor.querySelector(`[data-change="${CSS.escape(change)}"]`);

/** Adds or removes an item, or the like, and leaves the focus where the reviewer will go on. */
export function reshape(editor, change, values = {}) {
  const [verb, name] = change.split(" ");
  const standIn = ["add", "fill"].includes(verb) ? openStandIn(editor, change) : null;
  const [typedBefore, lastBefore] = [standIn?.value, lastItem(editor, name)?.id];
  return pauseDuring(async () => {
    changing = change;
    const { drawn, focused } = await redrawLatest(editor, { change, ...values });
    changing = "";
    const unchanged = verb === "raw" || (verb === "add" && lastItem(editor, name)?.id === lastBefore);
    if (!drawn || (unchanged && editor.querySelector("[data-invalid]"))) {
      // The stand-in stays, or the next letters would be taken for the page's keys.
      if (standIn?.value) placeStandIn(editor, standIn);
      // The page is about to say that this item's keys were not taken, so none of them may turn up later.
      if (standIn && hasWaiting()) standIn.value = typedBefore;
      return false;
    }
    const movedOn = focused !== standIn && focused.matches("textarea, select, input:not([type=file])");
    const field = document.getElementById(`${verb === "remove" ? name.replace(/-\d+$/, "") : name}-field`);
    const fitted = fillFrom(standIn, focusIn((verb === "add" && lastItem(editor, name)) || field || editor));
    if (movedOn) refocus(editor, focused);
    return fitted;
  });
}

// A reply knows nothing of what was typed since its request left, so then it is asked for again.
async function redrawLatest(editor, values) {
  for (;;) {
    await composition;
    const sent = entriesOf(editor);
    let stale = false;
    let focused;
    const drawn = await redraw(editor, { ...sent, ...values }, () => {
      focused = document.activeElement;
      stale = Boolean(composition) || JSON.stringify(entriesOf(editor)) !== JSON.stringify(sent);
      return stale;
    });
    if (!stale) return { drawn, focused };
  }
}

function lastItem(editor, list) {
  const isItem = new RegExp(`^${list}-\\d+-field$`);
  return [...editor.querySelectorAll("[id$=-field]")].findLast((each) => isItem.test(each.id));
}

// A stand-in is a text box that takes the typing for a new field until the server has drawn that field.
function openStandIn(editor, change) {
  const standIn = editor.querySelector(`[data-stand-in="${CSS.escape(change)}"]`) ?? document.createElement("input");
  standIn.type = "text";
  standIn.dataset.standIn = change;
  standIn.ariaLabel = buttonFor(editor, change).textContent;
  placeStandIn(editor, standIn);
  standIn.focus();
  return standIn;
}

function placeStandIn(editor, standIn) {
  if (!standIn.isConnected) buttonFor(editor, standIn.dataset.standIn)?.before(standIn);
}

function fillFrom(standIn, control) {
  if (!standIn?.value) {
    if (standIn && control?.matches(TEXT)) control.select();
    return true;
  }
  if (!control?.matches(TEXT)) {
    sayNotTaken();
    return false;
  }
  control.value = standIn.value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  return true;
}

// Names go by position, so the same field has another name once an item above it is removed.
function refocus(editor, old) {
  const alike = [...editor.querySelectorAll(old.localName)].filter((each) => each.type === old.type && each.value === old.value);
  const same = old.isConnected ? old : (alike.find((each) => each.name === old.name) ?? alike[0]);
  same?.focus();
  if (old.matches(TEXT)) same?.setSelectionRange(old.selectionStart, old.selectionEnd);
}
