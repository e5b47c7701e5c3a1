// The task page. Each next task is swapped into #workbench, so everything here listens on the document.

import { forget, hold } from "./claim.js";
import { dropDraft, loadDraft, saveDraft } from "./drafts.js";
import { entriesOf, filterOptions, focusIn, pickFound, redraw, reshape } from "./editor.js";
import { highlight } from "./highlight.js";
import { isTyping, pressKey } from "./keys.js";

const workbench = document.querySelector("#workbench");
const find = (selector) => workbench.querySelector(selector);
// While the page is about to change, a key would act on something that the reviewer has not seen.
const pending = new Set();
let shown = null;

function show({ swapped }) {
  shown = workbench.firstElementChild;
  forget();
  const previous = find("[data-decided]");
  if (previous) dropDraft(previous.dataset.decided);
  const undo = find("#undo");
  if (undo) setTimeout(() => undo.querySelector("button")?.remove(), undo.dataset.seconds * 1000);
  if (swapped) {
    document.querySelector("#announcer").textContent = previous?.textContent ?? "";
    scrollTo(0, 0);
    shown.focus({ preventScroll: true });
  }
  if (shown.id !== "task") return;
  highlight(shown);
  if ("mine" in shown.dataset) hold(shown, { claimed: swapped });
  if (shown.dataset.draft) restore(loadDraft(shown.dataset.draft) ?? {});
}

async function restore(draft) {
  if (draft.comment) {
    find("#answer [name=comment]").value = draft.comment;
    find("#comment-box").open = true;
  }
  for (const editor of workbench.querySelectorAll(".editor")) {
    if (draft[editor.dataset.part]) await redraw(editor, draft[editor.dataset.part]);
  }
}

function remember(editor) {
  editor.closest("form").removeAttribute("data-blank");
  saveDraft(shown.dataset.draft, { [editor.dataset.part]: entriesOf(editor) });
}

function edit() {
  const editor = find("#answer .editor");
  (editor.querySelector("textarea") ?? focusIn(editor))?.focus();
}

function pressEnter(event, dialog) {
  const { target } = event;
  const forced = event.ctrlKey || event.metaKey;
  if (!forced && target.matches("textarea, a, button, summary")) return;
  event.preventDefault();
  const form = dialog ? dialog.querySelector("form") : find("#answer");
  if (target.matches("[type=search]") && (target.value || !forced)) {
    if (!pickFound(target)) return;
    if (!dialog) shown.focus({ preventScroll: true });
    if (!forced) return;
  }
  // With no proposal, the key that accepted the last task must not send an empty answer to this one.
  if (form?.matches("[data-blank]") && !forced) focusIn(form.querySelector(".editor"));
  else form?.requestSubmit();
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const dialog = document.querySelector("dialog[open]");
  if (event.key === "Enter" && (pending.size || (event.repeat && !event.target.matches("textarea")))) event.preventDefault();
  else if (event.key === "Enter") pressEnter(event, dialog);
  else if (event.key === "Escape" && !dialog && isTyping(event.target)) shown.focus({ preventScroll: true });
  else if (!pending.size) pressKey(event, dialog ?? workbench);
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button || pending.size) return;
  const { dataset } = button;
  const editor = button.closest(".editor");
  if (dataset.opens) document.getElementById(dataset.opens).showModal();
  else if ("closes" in dataset) button.closest("dialog").close();
  else if ("edits" in dataset) edit();
  else if (dataset.change) reshape(editor, dataset.change);
  else if ("discards" in dataset) redraw(editor, {}).then(() => shown.focus({ preventScroll: true }));
});

// A closing dialog gives the focus back to its button, where Enter would open it again.
document.addEventListener("close", () => shown.focus({ preventScroll: true }), true);

document.addEventListener("input", ({ target }) => {
  if (target.matches("[type=search]")) return filterOptions(target);
  if (target.closest("#assign")) return;
  const editor = target.closest(".editor");
  if (editor) {
    editor.toggleAttribute("data-dirty", true);
    editor.querySelector(".changes").dispatchEvent(new Event("edited"));
    remember(editor);
  } else if (target.matches("#answer [name=comment]")) {
    saveDraft(shown.dataset.draft, { comment: target.value });
  }
  hold(shown);
});

document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  if (!ctx.sourceElement.matches(".changes, #assignee")) pending.add(ctx);
});

function settle() {
  if (workbench.firstElementChild !== shown) show({ swapped: true });
}

// An element that was swapped away no longer sends its events up to the document.
new MutationObserver(() => {
  for (const ctx of pending) if (!ctx.sourceElement.isConnected) pending.delete(ctx);
  settle();
}).observe(workbench, { childList: true });

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  pending.delete(ctx);
  if (ctx.status !== "swapped" || !ctx.sourceElement.isConnected) return;
  const retargeted = ctx.hx.retarget && document.querySelector(ctx.hx.retarget);
  const editor = (retargeted || ctx.sourceElement).closest(".editor");
  editor?.toggleAttribute("data-dirty", Boolean(editor.querySelector("[data-changed]")));
  if (!retargeted) return;
  if (editor) {
    remember(editor);
    (editor.querySelector("[aria-invalid]") ?? editor.querySelector("[data-invalid]"))?.focus();
  } else {
    find("dialog[open]")?.close();
    retargeted.scrollIntoView({ block: "center" });
  }
});

show({ swapped: false });
