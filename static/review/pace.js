// Keeps a key or a click from acting on a task that the person has not had time to see, or whose answer is on its way.
// What is held back is never carried over: it is dropped, and the page says so.

import { isTyping } from "./keys.js";

// How long a task must have been on screen.
const LOOK_MS = 300;
// A key that follows the last one more closely than this is of the same burst, and is held back with it.
const REPEAT_MS = 350;
// An Enter this soon after an edit that was held back was meant to save that edit.
const LOST_EDIT_MS = 1000;
const NOTICE_MS = 4000;

const taskPane = document.querySelector("#task-pane");
const notice = document.querySelector("#not-taken");
const locks = new Set();
let readyAt = 0;
let enterReadyAt = 0;
let last = { at: 0, clicked: null };
let readyTimer;
let noticeTimer;

export const isLocked = () => locks.size > 0;

export function sayNotTaken() {
  // Shown anew, so that it is above any dialog.
  notice.togglePopover(false);
  notice.togglePopover(true);
  document.querySelector("#announcer").textContent = notice.textContent;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.togglePopover(false), NOTICE_MS);
}

function showReadiness() {
  const wait = readyAt - performance.now();
  const ready = !isLocked() && wait <= 0;
  taskPane.toggleAttribute("data-ready", ready);
  for (const each of taskPane.querySelectorAll("form, [data-opens]")) each.ariaDisabled = ready ? null : "true";
  clearTimeout(readyTimer);
  if (wait > 0) readyTimer = setTimeout(showReadiness, wait + 1);
}

/** Takes no input until `unlock` is called with the same reason. */
export function lock(reason) {
  locks.add(reason);
  showReadiness();
}

export function unlock(reason) {
  if (locks.delete(reason)) showReadiness();
}

/** Takes no input until what the page holds now has been painted, and there has been time to see it. */
export function waitForLook() {
  const painting = Symbol();
  lock(painting);
  requestAnimationFrame(() => {
    readyAt = Math.max(readyAt, performance.now() + LOOK_MS, last.at + REPEAT_MS);
    unlock(painting);
  });
}

function holdBack(event) {
  event.preventDefault();
  event.stopPropagation();
  sayNotTaken();
}

// The event's own time counts: a busy page may get to a key long after it was pressed.
function judge(event, { tooSoon = false, clicked = null }) {
  const at = event.timeStamp;
  const taken = !tooSoon && !isLocked() && at >= readyAt;
  last = { at, clicked };
  if (taken) {
    notice.togglePopover(false);
  } else {
    holdBack(event);
    readyAt = Math.max(readyAt, at + REPEAT_MS);
    showReadiness();
  }
  return taken;
}

function acts({ key, target, ctrlKey, metaKey, altKey }) {
  if (key === "Enter") return true;
  if (ctrlKey || metaKey || altKey) return false;
  if (key === " " || key.startsWith("Arrow")) return target.matches("input, button");
  return key.length === 1 || key === "Escape";
}

document.addEventListener("keydown", (event) => {
  if (!event.isTrusted || event.isComposing || !acts(event)) return;
  const { key, target, timeStamp } = event;
  const isEnter = key === "Enter";
  // Undo is meant for the task before, and typing goes where the person has put the cursor.
  if (!isLocked() && !isEnter && (key.toLowerCase() === "u" || isTyping(target))) return;
  const isNewLine = target.matches("textarea") && !event.ctrlKey && !event.metaKey;
  const taken = judge(event, { tooSoon: isEnter && !isNewLine && (event.repeat || timeStamp < enterReadyAt) });
  if (!isEnter) enterReadyAt = taken ? 0 : timeStamp + LOST_EDIT_MS;
}, true);

document.addEventListener("click", (event) => {
  const clicked = event.target.closest("#task-pane :is(button, label, [type=radio], [type=checkbox]), #done a");
  // A click that a key or a label made has been judged already.
  if (!event.isTrusted || !clicked || !event.detail || clicked === last.clicked?.control) return;
  // The first half of a double click may have put another button under the pointer.
  const tooSoon = event.detail === 2 && clicked.matches("button") && clicked !== last.clicked;
  // The click has given its button the focus, where the next Enter would press it.
  if (!judge(event, { clicked, tooSoon })) taskPane.firstElementChild.focus({ preventScroll: true });
}, true);

// Pasting, deleting and dropping text.
document.addEventListener("beforeinput", (event) => isLocked() && holdBack(event), true);
