// Searching a field's answers: the likely ones, which have keys, and all the others.

const plain = (text) => text.toLowerCase().replaceAll("_", " ").trim().replace(/\s+/g, " ");
const optionsOf = (search) => [...search.closest("[role=radiogroup]").querySelectorAll(".option")];
const wordOf = (option) => option.querySelector("span").textContent;

/** The answers that match, and the best of them: the very text, then the same words, then the first. */
function matches(search) {
  const typed = search.value.trim();
  const words = plain(typed).split(" ");
  const found = optionsOf(search).filter((option) => words.every((word) => plain(wordOf(option)).includes(word)));
  const best =
    found.find((option) => option.querySelector("input").value === JSON.stringify(typed)) ??
    found.find((option) => plain(wordOf(option)) === plain(typed)) ??
    found[0];
  return { found: new Set(found), best: typed ? best : undefined };
}

export function filterOptions(search) {
  const { found, best } = matches(search);
  for (const option of optionsOf(search)) {
    if (option.closest(".more-options")) option.hidden = !found.has(option);
    option.toggleAttribute("data-best-match", option === best);
  }
  best?.scrollIntoView({ block: "nearest" });
}

/** Chooses the best match, and says whether there was one. */
export function pickFound(search) {
  const { best } = matches(search);
  best?.querySelector("input").click();
  return Boolean(best);
}
