// The numbers that a line of a document may mean, as JSON text. No digit passes through a float.

const FIGURE = /\d+(?:[.,'’\u00a0\u202f]\d+)*|(?<![\p{L}\d.])[.,]\d+/gu;
// An ordinary space may group thousands, or part two numbers.
const SPACED = /(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)/g;
// Thousands, or lakhs and crores, with one kind of separator.
const GROUPED = /^[1-9]\d{0,2}(\D)(?:(?:\d{3}\1)*|(?:\d{2}\1)*)\d{3}$/;
const MINUS = /(?:^|[\s:\p{Sc}])[-−–](?:\p{Sc} ?|[A-Z]{2,3} ?)?$/u;

function wholeNumber(text) {
  return /^\d*$/.test(text) || GROUPED.test(text) ? text.replace(/\D/g, "").replace(/^0+/, "") || "0" : null;
}

/** "1,234" has two readings, "1,234.50" one, and "25.12.2018" none. */
function readings(figure) {
  const [, whole, point, fraction] = figure.match(/^(.*)([.,])(\d+)$/) ?? [];
  const decimal = point && !whole.includes(point) && wholeNumber(whole);
  return [wholeNumber(figure), decimal && `${decimal}.${fraction}`].filter(Boolean);
}

/** A hyphen that touches a word, and brackets, may or may not make an amount negative. */
function signs(before, after) {
  if (MINUS.test(before) || /^[-−](?:\s|$)/.test(after)) return ["-"];
  const bracketed = /\(\s?(?:\p{Sc}|[A-Z]{2,3})?\s?$/u.test(before) && /^\s?\p{Sc}?\)/u.test(after);
  return bracketed || /\p{L}[-−–]$/u.test(before) ? ["", "-"] : [""];
}

export function amountsIn(text) {
  const found = [...text.matchAll(SPACED), ...text.matchAll(FIGURE)].flatMap(({ 0: figure, index }) =>
    signs(text.slice(0, index), text.slice(index + figure.length)).flatMap((sign) => readings(figure).map((each) => sign + each)),
  );
  return [...new Set(found)];
}
