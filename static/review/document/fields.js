// A control of the review form, as something that a line of a document can fill.

import { amountsIn } from "./amounts.js";
import { datesIn, timesIn } from "./dates.js";

// A text field that holds only a date or an amount takes only that from a line, as it is printed.
const SHAPES = [/\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}/g, /-?\d[\d.,]*[.,]\d\d(?![.,]?\d)/g];
const PROBLEMS = { number: "noNumber", integer: "noInteger", date: "noDate", "date-time": "noDate", time: "noTime", choice: "noChoice" };

const words = (text) => ` ${text.toLowerCase().replace(/[^\p{L}\p{N}\p{Sc}]+/gu, " ").trim()} `;
const withoutZeros = (number) => number.replace(/(\.\d*?)0+$/, "$1").replace(/\.$/, "");

export function labelOf(control) {
  return control.ariaLabel ?? document.getElementById(control.getAttribute("aria-labelledby") ?? `${control.id}-label`).textContent;
}

export function valueOf(control) {
  return (control.matches("[role=radiogroup]") ? control.querySelector(":checked")?.value : control.value) ?? "";
}

export function setValue(control, value) {
  const radios = [...control.querySelectorAll("[type=radio]")];
  for (const radio of radios) radio.checked = radio.value === value;
  if (!radios.length) control.value = value;
  (radios[0] ?? control).dispatchEvent(new Event("input", { bubbles: true }));
}

/** What the line could mean for the control, each as `{value, text}`; and the message for when it means nothing. */
export function readLine(control, line, { adds }) {
  const { takes } = control.dataset;
  const readings = takes === "choice" ? choices(control, line) : values(control, line.trim(), adds).map((value) => ({ value, text: worded(takes, value) }));
  return { readings, problem: PROBLEMS[takes] ?? "notFillable" };
}

// With the month's name, nobody takes one reading of 03/04 for the other.
function worded(takes, value) {
  const style = { dateStyle: "long", timeZone: "UTC" };
  return takes === "date" ? new Date(value).toLocaleDateString(document.documentElement.lang, style) : value;
}

function values(control, line, adds) {
  // 12.00 for 12 is no correction, and must not be recorded as one.
  const kept = (number) => (withoutZeros(number) === withoutZeros(control.defaultValue) ? control.defaultValue : number);
  switch (control.dataset.takes) {
    case "text": return adds && control.value ? [control.value + (control.value.includes("\n") ? "\n" : " ") + line] : texts(control, line);
    case "number": return [...new Set(amountsIn(line).map(kept))];
    case "integer": return [...new Set(amountsIn(line).map(withoutZeros))].filter((each) => !each.includes("."));
    case "date": return datesIn(line);
    case "time": return timesIn(line);
    case "date-time": return datesIn(line).flatMap((date) => timesIn(line).map((time) => `${date}T${time}`));
    default: return [];
  }
}

function texts(control, line) {
  const shape = SHAPES.find((each) => control.defaultValue.match(each)?.[0] === control.defaultValue);
  const pieces = shape && line.match(shape);
  if (pieces) return [...new Set(pieces)];
  const [, caption, rest] = line.match(/^([^:：]+)[:：]\s*(.+)$/) ?? [];
  return [caption && words(caption).includes(words(labelOf(control))) ? rest : line];
}

function choices(control, line) {
  const all = [...control.querySelectorAll("option, [type=radio]")].map((each) => ({
    value: each.value,
    text: (each.closest("label")?.querySelector("span") ?? each).textContent,
  }));
  return all.filter(({ text }) => words(text).trim() && words(line).includes(words(text)));
}
