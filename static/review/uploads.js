// The review form's file fields. A file is uploaded at once, and the form is redrawn with its reference.

import { upload } from "../js/attach.js";
import { reshape } from "./editor.js";
import { lock, unlock } from "./pace.js";

export async function uploadInto(editor, input) {
  const [progress, error] = ["progress", ".field-error"].map((each) => input.closest(".upload").querySelector(each));
  const files = [...input.files];
  if (!files.length) return;
  input.value = error.textContent = "";
  // A decision must not leave without the file, nor may the form be redrawn under it.
  lock(input);
  progress.hidden = false;
  const references = [];
  const failures = [];
  for (const [done, file] of files.entries()) {
    await upload(file, input.dataset, (share) => (progress.value = (done + share) / files.length))
      .then((reference) => references.push(reference), ({ message }) => failures.push(`${file.name}: ${message}`));
  }
  progress.hidden = true;
  unlock(input);
  const { field } = input.dataset;
  if (references.length) await reshape(editor, `attach ${field}`, { attached: JSON.stringify(references) });
  const redrawn = editor.querySelector(`[data-field="${field}"]`);
  redrawn.closest(".upload").querySelector(".field-error").textContent = failures.join(" ");
}
