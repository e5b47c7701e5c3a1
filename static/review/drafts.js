// Keeps unsent edits in this browser, by user and task, through reloads and sign-ins.

const PREFIX = "toolsnode.draft.";
const LIFETIME_MS = 7 * 24 * 3600 * 1000;

// Storage may be full or turned off. The form still works, without drafts.
function guarded(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

export function loadDraft(key) {
  return guarded(() => JSON.parse(localStorage.getItem(PREFIX + key)));
}

export function saveDraft(key, parts) {
  const draft = { ...loadDraft(key), ...parts, at: Date.now() };
  guarded(() => localStorage.setItem(PREFIX + key, JSON.stringify(draft)));
}

export function dropDraft(key) {
  guarded(() => localStorage.removeItem(PREFIX + key));
}

for (const name of guarded(() => Object.keys(localStorage)) ?? []) {
  const key = name.slice(PREFIX.length);
  if (name.startsWith(PREFIX) && !(loadDraft(key)?.at > Date.now() - LIFETIME_MS)) dropDraft(key);
}
