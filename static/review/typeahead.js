// Keys and clicks that come while a form is being redrawn wait for the new form, and then act in their order.

import { isTyping } from "./keys.js";
import { isLocked, sayNotTaken } from "./pace.js";

const FOCUSABLE = "textarea, input:not([type=hidden]), select, button, summary, a[href]";
const DELETIONS = { Backspace: "delete", Delete: "forwardDelete" };

const waiting = [];
let paused = false;

export const isPaused = () => paused;

export const hasWaiting = () => waiting.length > 0;

export function defer(action) {
  waiting.push(action);
}

/** Defers input until `work` ends. If it gives false, the form is not what that input was meant for. */
export async function pauseDuring(work) {
  paused = true;
  const succeeded = await work().finally(() => (paused = false));
  while (waiting.length && !paused) {
    if (succeeded && !isLocked()) waiting.shift()();
    else dropWaiting();
  }
}

function dropWaiting() {
  waiting.length = 0;
  sayNotTaken();
}

/** Keeps the key for later, unless it can act now as plain typing. Says whether it was kept. */
export function deferKey(event) {
  const { key, ctrlKey, metaKey, shiftKey, altKey, target } = event;
  if (!paused || (key !== "Enter" && (ctrlKey || metaKey || altKey))) return false;
  const isText = key.length === 1 || key in DELETIONS;
  if (isText ? isTyping(target) && !waiting.length : !["Enter", "Tab", "Escape"].includes(key)) return false;
  event.preventDefault();
  defer(() => replay({ key, ctrlKey, metaKey, shiftKey }));
  return true;
}

// A browser gives a scripted key to the page's listeners, but does nothing with it itself.
function replay(pressed) {
  const target = document.activeElement;
  if (!target.dispatchEvent(new KeyboardEvent("keydown", { ...pressed, bubbles: true, cancelable: true }))) return;
  const { key } = pressed;
  if (key === "Tab") moveFocus(target, pressed.shiftKey ? -1 : 1);
  else if (key === "Escape") target.closest("dialog")?.close();
  else if (isTyping(target)) type(key);
  else if (key === "Enter" || key === " ") target.click();
}

function type(key) {
  if (key in DELETIONS) document.execCommand(DELETIONS[key]);
  else if (!document.execCommand("insertText", false, key === "Enter" ? "\n" : key)) dropWaiting();
}

function moveFocus(from, step) {
  const isSameGroup = (each) => each !== from && each.type === "radio" && each.name === from.name;
  const stops = [...document.querySelectorAll(FOCUSABLE)].filter((each) => each.checkVisibility() && !isSameGroup(each));
  const next = stops[stops.indexOf(from) + step];
  next?.focus();
  if (next?.matches("input[type=text]")) next.select();
}
