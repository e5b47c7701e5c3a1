// Keeps the shown task claimed while a page of it is open. Looking claims nothing: "next" or a first edit does.

import { dropDraft, loadDraft, saveDraft } from "./drafts.js";

const TAB = Math.random().toString(36).slice(2);

let claimedTask = null;
let claiming = null;
let timer;

function post(url) {
  const headers = { "X-CSRFToken": csrfToken() };
  // A claim that cannot be renewed or released simply lapses.
  return fetch(url, { method: "POST", headers, keepalive: true, redirect: "manual" }).catch(() => null);
}

// A claim is the person's, whichever tab made it. So each tab notes in the browser's storage that it has the claim.
function noteTab(task, hasClaim) {
  const key = `tabs.${task.dataset.draft}`;
  const since = Date.now() - task.dataset.claimSeconds * 1000;
  const others = Object.entries(loadDraft(key)?.tabs ?? {}).filter(([tab, at]) => tab !== TAB && at > since);
  const tabs = hasClaim ? [...others, [TAB, Date.now()]] : others;
  if (tabs.length) saveDraft(key, { tabs: Object.fromEntries(tabs) });
  else dropDraft(key);
  return { alone: !others.length };
}

export function renew() {
  if (!claimedTask) return;
  noteTab(claimedTask, true);
  const request = (claiming = post(claimedTask.dataset.claim));
  request.then(() => request === claiming && (claiming = null));
}

export function keepClaimed(task, { claimed = false } = {}) {
  if (claimedTask === task || !task?.dataset.claim) return;
  forget();
  claimedTask = task;
  timer = setInterval(renew, (task.dataset.claimSeconds * 1000) / 4);
  if (claimed) noteTab(task, true);
  else renew();
}

/** Stops renewing the claim, and says whether this was the only tab that had the claim. */
export function forget() {
  const task = claimedTask;
  clearInterval(timer);
  claimedTask = null;
  const alone = Boolean(task) && noteTab(task, false).alone;
  // A claim that is still on its way could otherwise take back a task that has just been skipped.
  if (alone) claiming?.then((reply) => reply?.ok && !task.isConnected && post(task.dataset.release));
  claiming = null;
  return alone;
}

export function release() {
  const task = claimedTask;
  if (forget()) post(task.dataset.release);
}

// A tab in the background has slow timers and no socket, so its claim may have gone unnoticed.
document.addEventListener("visibilitychange", () => document.hidden || renew());
