// The editor's one state, a definition's text, with its history. The server makes every edit and
// describes the result, so the browser parses no YAML and can lose nothing of it.
import { NotDelivered, post } from "./requests.js";

export const root = document.getElementById("editor");
const start = JSON.parse(document.getElementById("editor-start").textContent);
const MOST_UNDOS = 200;
const PAUSE_MS = 250;

export const state = { view: start.view, seen: start.seen, saved: start.view.source, past: [], future: [] };
const listeners = [];
let queue = Promise.resolve();
let jobs = 0;
// What the user has entered in controls, and the state does not have yet. It stays here until the server takes it.
const unsent = new Set();
let typed = null;
let lastTyped = null;
let undelivered = false;
let refusalTimer;

// `cause` is "typing" while a control is in use that must not be redrawn, and "state" if the text stayed.
export const onChange = (listener) => listeners.push(listener);
export const notify = (cause) => listeners.forEach((listener) => listener(state.view, cause));
export const modified = () => state.view.source !== state.saved || unsent.size > 0;
export const unsaved = () => modified() || jobs > 0;

// A message that the server cannot be reached stays until it can.
export function refuse(message, lasting = false) {
  const toast = document.getElementById("refusal");
  toast.lastElementChild.textContent = message;
  toast.hidden = !message;
  undelivered = lasting;
  clearTimeout(refusalTimer);
  if (!lasting) refusalTimer = setTimeout(() => (toast.hidden = true), 8000);
}

export async function send(route, more) {
  const { source, selected } = state.view;
  const answer = await post(route, JSON.stringify({ source, selected, seen: state.seen, ...more }));
  if (undelivered) refuse("");
  return answer;
}

// Jobs run one at a time, each on the text that the one before left. What was entered before a job is
// sent first, and if that fails the job is not run: a save must not leave it out.
export function inTurn(job) {
  clearTimeout(typed?.timer);
  typed = null;
  const entered = [...unsent];
  root.ariaBusy = String(++jobs > 0);
  queue = queue.then(async () => {
    for (const entry of entered) if (unsent.has(entry)) await deliver(entry);
    return job?.();
  });
  queue = queue.catch((error) => refuse(error.message, error instanceof NotDelivered));
  return (queue = queue.finally(() => (root.ariaBusy = String(--jobs > 0 || typed !== null))));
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
  }
}

async function deliver(entry) {
  const more = entry.more();
  let cause = entry.typing ? "typing" : "edit";
  try {
    await change(more, entry.typing ? entry.control : null);
    unsent.delete(entry);
  } catch (error) {
    // After a refusal the panel is drawn again, so that it shows what the definition really has.
    if (more.source !== undefined) unsent.delete(entry);
    else if (error instanceof NotDelivered) cause = "state";
    else unsent.delete(entry), (cause = "edit");
    throw error;
  } finally {
    notify(cause);
  }
}

const changeAndShow = (more) => change(more).finally(() => notify("edit"));

// An edit may be a function, to be worked out once the edits before it are made.
export const edit = (what) => inTurn(() => changeAndShow({ edit: what.call ? what(state.view) : what }));
export const select = (selected) => inTurn(() => selected !== state.view.selected && changeAndShow({ selected }));
export const replace = (source) => changeAndShow({ source });

// A control's newer value takes the place of one that could not be sent. `more` gives the request.
function markUnsent(entry) {
  for (const old of unsent) if (old === typed?.entry || (undelivered && old.control === entry.control)) unsent.delete(old);
  unsent.add(entry);
  notify("state");
}

// A choice or a name, which is sent at once.
export function enter(control, more) {
  if (typed) inTurn();
  markUnsent({ control, more });
  return inTurn();
}

// Keystrokes in one control are sent after a pause, and undone together.
export function type(control, more) {
  if (typed && typed.entry.control !== control) inTurn();
  clearTimeout(typed?.timer);
  const entry = { control, more, typing: true };
  markUnsent(entry);
  typed = { entry, timer: setTimeout(() => inTurn(), PAUSE_MS) };
  root.ariaBusy = "true";
}

// Whether a control has a value that the state does not have yet, which a redraw must not wipe.
export const isAhead = (control) => [...unsent].some((entry) => entry.control === control);

for (const name of ["online", "focus"]) addEventListener(name, () => undelivered && unsent.size && inTurn());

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
