// The task page. Each next task is swapped into #task-pane, so everything here listens on the document.

import { forget, keepClaimed, release, renew } from "./claim.js";
import { dropDraft, loadDraft, saveDraft } from "./drafts.js";
import { buttonFor, discard, entriesOf, focusIn, isRenaming, keepOriginal, redraw, reshape } from "./editor.js";
import { openDocuments } from "./document/filling.js";
import { highlight } from "./highlight.js";
import { isTyping, pressKey } from "./keys.js";
import { isLocked, lock, sayNotTaken, unlock, waitForLook } from "./pace.js";
import { filterOptions, pickFound } from "./search.js";
import { defer, deferKey, isPaused } from "./typeahead.js";
import { uploadInto } from "./uploads.js";

const taskPane = document.querySelector("#task-pane");
const find = (selector) => taskPane.querySelector(selector);
const findAll = (selector) => [...taskPane.querySelectorAll(selector)];
const leaveField = () => shown.focus({ preventScroll: true });
const hasEdits = () => Boolean(find("[data-dirty]") || find("[name=comment]")?.value);
let shown = null;
let lastEdit = null;
let visitingRun = false;

function show({ swapped }) {
  shown = taskPane.firstElementChild;
  forget();
  waitForLook();
  const previous = find("[data-decided]");
  if (previous && !("keepsDraft" in previous.dataset)) dropDraft(previous.dataset.decided);
  const undo = find("#undo");
  if (undo) setTimeout(() => undo.querySelector("button")?.remove(), undo.dataset.seconds * 1000);
  if (swapped) {
    document.querySelector("#announcer").textContent = previous?.textContent ?? "";
    scrollTo(0, 0);
    leaveField();
  }
  openDocuments(find(".viewer"));
  if (shown.id !== "task") return;
  highlight(shown);
  findAll(".editor").forEach(keepOriginal);
  if ("mine" in shown.dataset) keepClaimed(shown, { claimed: swapped });
  if (shown.dataset.draft) restore(loadDraft(shown.dataset.draft) ?? {});
  // The release of a page that was reloaded, or of another browser's, may come after this page's claim.
  new MutationObserver(() => find("[data-unclaimed]") && hasEdits() && !isLocked() && renew())
    .observe(find(".task-state"), { childList: true, subtree: true, attributes: true });
}

async function restore(draft) {
  if (draft.comment !== undefined) setComment(draft.comment);
  for (const editor of findAll(".editor")) {
    const entries = draft[editor.dataset.part];
    if (entries === null) discardEdits(editor);
    if (!entries) continue;
    keepClaimed(shown);
    lock(editor);
    await redraw(editor, entries);
    waitForLook();
    unlock(editor);
  }
  if (hasEdits()) keepClaimed(shown);
}

// A task has one comment, whichever of its forms is sent.
function setComment(text) {
  for (const box of findAll("[name=comment]")) if (box.value !== text) box.value = text;
  if (text) find("#comment-box")?.setAttribute("open", "");
}

function remember(editor) {
  editor.closest("form").removeAttribute("data-blank");
  saveDraft(shown.dataset.draft, { [editor.dataset.part]: entriesOf(editor) });
}

function discardEdits(editor) {
  const form = editor.closest("form");
  discard(editor);
  form.toggleAttribute("data-blank", "noProposal" in form.dataset);
  saveDraft(shown.dataset.draft, { [editor.dataset.part]: null });
  if (form.closest("dialog")) form.querySelector("button.primary").focus();
  else leaveField();
}

function edit() {
  const editor = find("#answer .editor");
  const doubtful = find(".viewer") && editor.querySelector(".is-unsure :is(input[type=text], textarea)");
  (doubtful || editor.querySelector(find(".viewer") ? "input[type=text], textarea" : "textarea") || focusIn(editor))?.focus();
}

function pressEnter(event, dialog) {
  const { target } = event;
  const forced = event.ctrlKey || event.metaKey;
  if (!forced && target.matches("textarea, a, button, summary, audio, video, [type=file]")) return;
  event.preventDefault();
  const form = dialog ? dialog.querySelector("form") : find("#answer");
  if (target.matches("[type=search]") && (target.value || !forced)) {
    if (!pickFound(target)) return;
    if (!dialog) leaveField();
    if (!forced) return;
  }
  // A call is approved a second time only with its button, and never by the key that accepts other tasks.
  if (form?.matches("[data-repeats]")) return;
  // With no proposal, the key that accepted the last task must not send an empty answer to this one.
  if (form?.matches("[data-blank]") && !forced) focusIn(form.querySelector(".editor"));
  else form?.requestSubmit();
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || deferKey(event)) return;
  const dialog = document.querySelector("dialog[open]");
  if (event.key === "Enter") pressEnter(event, dialog);
  else if (event.key === "Escape" && !dialog && isTyping(event.target)) leaveField();
  // The run's graph zooms with the same keys as the document.
  else if (!(event.target.closest(".graph") && /^[-+=0]$/.test(event.key))) pressKey(event, dialog ?? taskPane);
});

// While a form is redrawn, a button must not send or reshape what is about to be replaced.
document.addEventListener("click", (event) => {
  const button = event.target.closest("#task-pane button");
  if (!button || !isPaused()) return;
  event.preventDefault();
  event.stopPropagation();
  const editor = button.closest(".editor");
  const { change } = button.dataset;
  if (change && isRenaming()) sayNotTaken();
  else if (change) defer(() => buttonFor(editor, change)?.click());
  else if (editor) defer(() => discardEdits(editor));
  else defer(() => button.click());
}, true);

document.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
  visitingRun = Boolean(target.closest("#task-context a")) && !(ctrlKey || metaKey || shiftKey);
  const button = target.closest("button");
  if (!button) return;
  const { dataset } = button;
  if (dataset.opens) document.getElementById(dataset.opens).showModal();
  else if ("closes" in dataset) button.closest("dialog").close();
  else if ("edits" in dataset) edit();
  else if (dataset.change) reshape(button.closest(".editor"), dataset.change);
  else if ("discards" in dataset) discardEdits(button.form.querySelector(".editor"));
});

// Text in a stand-in belongs to an item that could not be added. The form is not sent without it.
document.addEventListener("submit", (event) => {
  const standIn = [...event.target.querySelectorAll("[data-stand-in]")].find((each) => each.value);
  if (!standIn) return;
  event.preventDefault();
  event.stopPropagation();
  sayNotTaken();
  reshape(standIn.closest(".editor"), standIn.dataset.standIn);
}, true);

// A closing dialog gives the focus back to its button, where Enter would open it again.
document.addEventListener("close", () => {
  if (!document.querySelector("dialog[open]") && !isTyping(document.activeElement)) leaveField();
}, true);

document.addEventListener("input", (event) => {
  const { target } = event;
  if (target.matches("[type=search]")) return filterOptions(target);
  if (target.closest("#assign, .viewer")) return;
  const editor = target.closest(".editor");
  if (target.matches("[type=file]")) {
    uploadInto(editor, target);
  } else if (editor) {
    lastEdit = event;
    editor.toggleAttribute("data-dirty", true);
    editor.querySelector(".changes").dispatchEvent(new Event("edited"));
    remember(editor);
  } else if (target.matches("[name=comment]")) {
    setComment(target.value);
    saveDraft(shown.dataset.draft, { comment: target.value });
  }
  keepClaimed(shown);
});

document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  ctx.lastEdit = lastEdit;
  if (ctx.target !== taskPane) return;
  lock(ctx);
  for (const refusal of findAll("[id^=refusal-]")) refusal.replaceChildren();
});

function settle() {
  if (taskPane.firstElementChild !== shown) show({ swapped: true });
}

new MutationObserver(settle).observe(taskPane, { childList: true });

document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  settle();
  unlock(ctx);
  // The list of changes may be of an older form than the one on screen.
  if (ctx.status !== "swapped" || !ctx.sourceElement.isConnected || (ctx.sourceElement.matches(".changes") && ctx.lastEdit !== lastEdit)) return;
  const retargeted = ctx.hx.retarget && document.querySelector(ctx.hx.retarget);
  const editor = (retargeted || ctx.sourceElement).closest(".editor");
  editor?.toggleAttribute("data-dirty", Boolean(editor.querySelector("[data-changed], [data-stand-in]")));
  if (!retargeted) return;
  if (editor) {
    remember(editor);
    keepClaimed(shown);
    (editor.querySelector("[aria-invalid]") ?? editor.querySelector("[data-invalid]"))?.focus();
  } else {
    retargeted.scrollIntoView({ block: "center" });
  }
});

// Someone who follows a link to the run in the middle of an edit means to come back. Their claim is left to lapse.
addEventListener("pagehide", () => (visitingRun && hasEdits() ? forget() : release()));

show({ swapped: false });
