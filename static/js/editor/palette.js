// Finding a tool or a flow, and adding it after the selected node or the one that it is dropped on.
import { board, cardOf, nameAt } from "./canvas.js";
import { edit, state } from "./store.js";

const palette = document.getElementById("palette");
const search = document.getElementById("find");
const items = [...palette.querySelectorAll(".palette-item")];
const shown = () => items.filter((item) => !item.hidden);
let dragged = null;

async function add({ dataset }, after) {
  await edit(({ selected }) => ({ do: "add", path: [dataset.key, dataset.name], other: after ?? selected }));
  if (palette.contains(document.activeElement) && !search.value) cardOf(state.view.selected)?.focus();
}

function filter() {
  const words = search.value.toLowerCase().split(" ");
  const named = items.filter((item) => words.every((word) => item.dataset.name.toLowerCase().includes(word)));
  const found = named.length ? named : items.filter((item) => words.every((word) => item.textContent.toLowerCase().includes(word)));
  for (const item of items) item.hidden = !found.includes(item);
}

search.addEventListener("input", filter);
palette.addEventListener("click", ({ target }) => {
  const item = target.closest(".palette-item");
  if (!item) return;
  search.value = "";
  filter();
  add(item);
});
palette.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [search, ...shown()];
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
  else if (event.key === "Enter" && event.target === search && !event.isComposing) {
    (shown().find((item) => item.dataset.name === search.value) ?? shown()[0])?.click();
  } else return;
  event.preventDefault();
});

palette.addEventListener("dragstart", (event) => {
  dragged = event.target.closest?.(".palette-item");
  if (dragged) event.dataTransfer.setData("text/plain", dragged.dataset.name);
});
palette.addEventListener("dragend", () => (dragged = null));
board.addEventListener("dragover", (event) => dragged && event.preventDefault());
board.addEventListener("drop", (event) => {
  event.preventDefault();
  if (dragged) add(dragged, nameAt(event.target) ?? "");
});
