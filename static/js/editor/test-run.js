// The test view: a form for the run's input, and the run that it starts from the text as it stands.
import { post } from "./requests.js";
import { inTurn, state } from "./store.js";

const form = document.getElementById("test-form");
const run = document.getElementById("test-run");
let shape = null;

async function ask(fields) {
  const answer = await post("test", new URLSearchParams([...fields, ["source", state.view.source], ["shape", shape]]));
  // What was typed stays for as long as the flow asks for the same fields.
  if (fields.length || !answer.shape || answer.shape !== shape) form.innerHTML = answer.form;
  shape = answer.shape;
  if (fields.length) form.querySelector("[aria-invalid=true], button")?.focus();
  if (answer.run) await htmx.swap({ text: answer.run, target: run, swap: "innerHTML", sourceElement: run });
}

export const prepareTestRun = () => inTurn(() => ask([]));

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = [...new FormData(form), ["start", ""]];
  inTurn(() => ask(fields));
});

// Accept takes what is on screen, so after a change it is an edit.
run.addEventListener("input", ({ target }) => {
  const accept = target.form?.querySelector("[data-accept]");
  if (accept) accept.value = target.value === target.defaultValue ? "accept" : "edit";
});

// A step of the graph opens beside it, not on the run's own page.
run.addEventListener("click", (event) => {
  const step = event.target.closest("a.graph-card")?.closest("[data-step]").dataset.step;
  if (!step) return;
  event.preventDefault();
  event.stopPropagation();
  const details = document.getElementById(`test-step-${step}`);
  details?.setAttribute("open", "");
  details?.firstElementChild.focus();
}, { capture: true });
