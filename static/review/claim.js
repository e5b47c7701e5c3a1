// Holds the shown task while a page of it is open. Looking claims nothing: "next" or a first edit does.

import { dropDraft, loadDraft, saveDraft } from "./drafts.js";

const TAB = Math.random().toString(36).slice(2);

let held = null;
let claiming = null;
let timer;

function post(url) {
  const headers = { "X-CSRFToken": csrfToken() };
  // A claim that cannot be renewed or released simply lapses.
  return fetch(url, { method: "POST", headers, keepalive: true, redirect: "manual" }).catch(() => null);
}

// A claim is the person's, whichever tab made it. So each tab notes in the browser's storage that it holds the task.
function noteTab(task, holds) {
  const key = `tabs.${task.dataset.draft}`;
  const since = Date.now() - task.dataset.claimSeconds * 1000;
  const others = Object.entries(loadDraft(key)?.tabs ?? {}).filter(([tab, at]) => tab !== TAB && at > since);
  const tabs = holds ? [...others, [TAB, Date.now()]] : others;
  if (tabs.length) saveDraft(key, { tabs: Object.fromEntries(tabs) });
  else dropDraft(key);
  return { alone: !others.length };
}

export function renew() {
  if (!held) return;
  noteTab(held, true);
  const request = (claiming = post(held.dataset.claim));
  request.then(() => request === claiming && (claiming = null));
}

export function hold(task, { claimed = false } = {}) {
  if (held === task || !task?.dataset.claim) return;
  forget();
  held = task;
  timer = setInterval(renew, (task.dataset.claimSeconds * 1000) / 4);
  if (claimed) noteTab(task, true);
  else renew();
}

/** Stops renewing the claim, and says whether this was the only tab that held it. */
export function forget() {
  const task = held;
  clearInterval(timer);
  held = null;
  const alone = Boolean(task) && noteTab(task, false).alone;
  // A claim that is still on its way could otherwise take back a task that has just been skipped.
  if (alone) claiming?.then((reply) => reply?.ok && !task.isConnected && post(task.dataset.release));
  claiming = null;
  return alone;
}

export function release() {
  const task = held;
  if (forget()) post(task.dataset.release);
}

// A tab in the background has slow timers and no socket, so its claim may have gone unnoticed.
document.addEventListener("visibilitychange", () => document.hidden || renew());
