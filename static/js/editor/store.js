// The editor's one state, a definition's text, with its history. The server makes every edit and
// describes the result, so the browser parses no YAML and can lose nothing of it.
export const root = document.getElementById("editor");
const start = JSON.parse(document.getElementById("editor-start").textContent);
const MOST_UNDOS = 200;
const PAUSE_MS = 250;

export const state = { view: start.view, seen: start.seen, saved: start.view.source, past: [], future: [] };
const listeners = [];
let queue = Promise.resolve();
let jobs = 0;
let typed = null;
const unsent = [];
let lastTyped = null;
let refusalTimer;

// `cause` is "typing" while a control is in use that must not be redrawn, and "state" if the text stayed.
export const onChange = (listener) => listeners.push(listener);
export const notify = (cause) => listeners.forEach((listener) => listener(state.view, cause));
export const unsaved = () => state.view.source !== state.saved || typed !== null || jobs > 0;

export function refuse(message) {
  const toast = document.getElementById("refusal");
  toast.lastElementChild.textContent = message;
  toast.hidden = !message;
  clearTimeout(refusalTimer);
  refusalTimer = setTimeout(() => (toast.hidden = true), 8000);
}

// The answer, with its `status`. It throws what the user should be told.
export async function post(route, body) {
  const headers = { "X-CSRFToken": document.querySelector("meta[name=csrf-token]").content };
  const reply = await fetch(`${root.dataset.url}${route}/`, { method: "POST", headers, body }).catch(() => null);
  const answer = await reply?.json().catch(() => null);
  if (!answer || answer.detail) throw new Error(answer?.detail ?? root.dataset.unreachable);
  return { ...answer, status: reply.status };
}

export function send(route, more) {
  const { source, selected } = state.view;
  return post(route, JSON.stringify({ source, selected, seen: state.seen, ...more }));
}

// Jobs run one at a time, each on the text that the one before left, and after what was being typed.
export function inTurn(job) {
  flush();
  root.ariaBusy = String(++jobs > 0);
  queue = queue.then(job).catch((error) => refuse(error.message));
  return (queue = queue.finally(() => (root.ariaBusy = String(--jobs > 0))));
}

async function change(more, control = null) {
  const before = state.view;
  try {
    state.view = await send("check", more);
    refuse("");
  } catch (error) {
    // Typed YAML is kept even if the server cannot look at it, so that a later save has it.
    if (more.source !== undefined) state.view = { ...before, source: more.source };
    throw error;
  } finally {
    if (state.view.source !== before.source) {
      if (!control || control !== lastTyped) state.past = [...state.past.slice(-MOST_UNDOS), before];
      [state.future, lastTyped] = [[], control];
    }
    notify(control ? "typing" : "edit");
  }
}

// An edit may be a function, to be worked out once the edits before it are made.
export const edit = (what) => inTurn(() => change({ edit: what.call ? what(state.view) : what }));
export const select = (selected) => inTurn(() => selected !== state.view.selected && change({ selected }));
export const replace = (source) => change({ source });

// Keystrokes in one control are sent after a pause, and undone together. `more` gives the request.
export function type(control, more) {
  if (typed?.control !== control) flush();
  clearTimeout(typed?.timer);
  typed = { control, more, timer: setTimeout(flush, PAUSE_MS) };
  root.ariaBusy = "true";
}

function flush() {
  if (!typed) return;
  const { control, more, timer } = typed;
  clearTimeout(timer);
  typed = null;
  unsent.push(control);
  inTurn(() => change(more(), control).finally(() => unsent.shift()));
}

// Whether a control has text that the state does not have yet, which a redraw must not wipe.
export const isAhead = (control) => typed?.control === control || unsent.includes(control);

function travel(from, to) {
  return inTurn(() => {
    if (!state[from].length) return;
    state[to].push(state.view);
    [state.view, lastTyped] = [state[from].pop(), null];
    notify("edit");
  });
}

export const undo = () => travel("past", "future");
export const redo = () => travel("future", "past");
