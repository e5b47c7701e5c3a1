// Holds the shown task while its page is open. Looking claims nothing: "next" or a first edit does.

let held = null;
let timer;

function post(url) {
  const headers = { "X-CSRFToken": document.querySelector("meta[name=csrf-token]").content };
  // A claim that cannot be renewed or released simply lapses.
  return fetch(url, { method: "POST", headers, keepalive: true, redirect: "manual" }).catch(() => null);
}

export function hold(task, { claimed = false } = {}) {
  if (held === task || !task?.dataset.claim) return;
  forget();
  held = task;
  timer = setInterval(() => post(task.dataset.claim), (task.dataset.claimSeconds * 1000) / 4);
  if (!claimed) post(task.dataset.claim);
}

export function forget() {
  clearInterval(timer);
  held = null;
}

addEventListener("pagehide", () => {
  if (held) post(held.dataset.release);
  forget();
});
