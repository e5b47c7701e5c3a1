// Saving, publishing and discarding, and what happens when another admin got there first.
import { inTurn, modified, notify, onChange, replace, send, state, unsaved } from "./store.js";

const element = (id) => document.getElementById(id);
let leaving = false;

// The value of the button that closed the dialog.
function ask(id, html) {
  const dialog = element(id);
  if (html) dialog.querySelector("[data-slot]").innerHTML = html;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

// The answer, or nothing if the user backed away from replacing someone's work.
async function write(route, more, seen = state.seen) {
  const answer = await send(route, { ...more, seen });
  if (answer.status !== 409) {
    leaving = Boolean(answer.go);
    if (leaving) location.assign(answer.go);
    return answer;
  }
  const choice = await ask("overtaken", answer.html);
  if (choice === "mine") return write(route, more, answer.seen);
  if (choice === "theirs") {
    // Taking a newer version leaves one's own stored draft as it was.
    if (!state.seen.draft || answer.seen.stamp !== state.seen.stamp) state.saved = answer.source;
    state.seen = answer.seen;
    await replace(answer.source);
  }
}

export function save() {
  return inTurn(async () => {
    const answer = await write("save");
    if (!answer) return;
    [state.seen, state.saved] = [answer.seen, state.view.source];
    if (!state.seen.flow) history.replaceState(null, "", `?draft=${state.seen.draft}`);
    element("draft-author").textContent = "";
    notify("state");
  });
}

async function publish() {
  await replace(state.view.source); // A fault may have come or gone elsewhere, such as a missing sub-flow.
  if (state.view.faults.length) throw new Error(element("publish").dataset.faulty);
  const { html } = await send("changes");
  if (await ask("publishing", html)) await write("publish", { note: element("note").value });
}

element("save").addEventListener("click", save);
element("replay")?.addEventListener("click", async () => {
  await inTurn(); // What is being typed counts too.
  if (unsaved()) await save();
  if (!unsaved()) location.assign(element("replay").dataset.page);
});
element("publish").addEventListener("click", () => inTurn(publish));
element("discard").addEventListener("click", () => inTurn(async () => (await ask("discarding")) && write("discard")));
addEventListener("beforeunload", (event) => unsaved() && !leaving && event.preventDefault());

onChange(() => {
  const now = modified() ? "unsaved" : state.seen.draft ? "draft" : "";
  for (const badge of element("save-state").children) badge.hidden = badge.dataset.state !== now;
  element("discard").hidden = !state.seen.draft;
});
