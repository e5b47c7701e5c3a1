// The browser's part of a form over a JSON value. The server draws it, reads it and works out what changed.

const CONTROLS = "textarea, input:not([type=hidden], [type=radio]), input:checked, [type=radio]:not([role=radiogroup]:has(:checked) *)";

function isEdited(control) {
  return control.matches("[type=radio], [type=checkbox]")
    ? control.checked !== control.defaultChecked
    : control.value !== control.defaultValue;
}

/** What to post so as to draw the editor again as it is now. Text that is as it was drawn can be left out. */
export function entriesOf(editor) {
  const needed = (control) =>
    control.matches("[type=radio], [type=checkbox]")
      ? control.checked
      : control.matches("[type=hidden], [aria-invalid]") || isEdited(control);
  const controls = [...editor.querySelectorAll("[name]")].filter(needed);
  return Object.fromEntries(controls.map((control) => [control.name, control.value]));
}

export function redraw(editor, values) {
  // htmx adds the controls in and around the source, and nothing may be posted but these values.
  const source = document.querySelector("#announcer");
  return htmx.ajax("POST", editor.dataset.redraw, { source, target: editor, values });
}

export function focusIn(element) {
  const first = element?.querySelector(CONTROLS) ?? element?.querySelector("button");
  first?.focus();
  return first;
}

/** Adds or removes an item, or the like, and leaves the focus where the reviewer will go on. */
export async function reshape(editor, change) {
  await redraw(editor, { ...entriesOf(editor), change });
  if (editor.querySelector("[data-invalid]")) return;
  const [verb, name] = change.split(" ");
  const field = document.getElementById(`${verb === "remove" ? name.replace(/-\d+$/, "") : name}-field`);
  const added = verb === "add" && field?.querySelector(".control-children > .control:last-of-type");
  focusIn(added || field || editor);
}

export function filterOptions(search) {
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const words = plain(search.value).split(/\s+/);
  for (const option of search.parentElement.querySelectorAll(".option")) {
    option.hidden = !words.every((word) => plain(option.textContent).includes(word));
  }
}

/** Chooses the first answer that the search found, and says whether there was one. */
export function pickFound(search) {
  const radio = search.value.trim() && search.parentElement.querySelector(".option:not([hidden]) input");
  if (radio) radio.click();
  return Boolean(radio);
}
