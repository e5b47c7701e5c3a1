// Marks keyword hits in the text that a task shows.

const LETTER = String.raw`[\p{L}\p{M}\p{N}]`;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

function pattern(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+").replace(/['’]/g, "['’]");
  const needsEdge = (character) => new RegExp(LETTER, "u").test(character) && !UNSPACED.test(character);
  const characters = [...word];
  const edge = (assertion, character) => (needsEdge(character) ? `(${assertion}[${LETTER}--${UNSPACED.source}])` : "");
  return edge("?<!", characters[0]) + escaped + edge("?!", characters.at(-1));
}

export function highlight(task) {
  const words = JSON.parse(task.querySelector("#hits").textContent).map((word) => word.trim());
  const longestFirst = words.filter(Boolean).sort((a, b) => b.length - a.length);
  if (!longestFirst.length) return;
  const hit = new RegExp(`(${longestFirst.map(pattern).join("|")})`, "iv");
  for (const text of task.querySelectorAll("[data-highlight] .value-text")) {
    const pieces = text.textContent.split(hit);
    const marked = (piece) => Object.assign(document.createElement("mark"), { textContent: piece });
    if (pieces.length > 1) text.replaceChildren(...pieces.map((piece, i) => (i % 2 ? marked(piece) : piece)));
  }
}
