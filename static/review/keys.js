// A key acts on the element that names it in `data-key`, so the keyboard does just what the buttons do.

export function isTyping(target) {
  return target.matches("textarea, select, input:not([type=radio], [type=checkbox], [type=file])");
}

export function pressKey(event, scope) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || isTyping(event.target)) return;
  const named = scope.querySelectorAll(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  const target = [...named].find((each) => !each.closest("dialog:not([open]), form[hidden]"));
  if (!target) return;
  event.preventDefault();
  if (isTyping(target)) {
    target.closest("details")?.setAttribute("open", "");
    target.focus();
    if (target.type === "search") target.select();
  } else {
    target.click();
  }
}
