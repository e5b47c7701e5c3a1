// Draws the nodes and their connections. They are laid out again only when the shape changes.
import { Viewport } from "../graph-viewport.js";
import { layOut } from "./layout.js";
import { onChange, state } from "./store.js";

export const board = document.getElementById("board");
export const viewport = new Viewport(board);
const nodeList = document.getElementById("nodes");
let [shape, layout, markup] = [];

export const nodes = () => [...nodeList.children];
export const nameAt = (element) => element?.closest(".board-node")?.dataset.name;
export const cardOf = (name) => nodes().find((node) => node.dataset.name === name)?.firstElementChild;

export function line(path, className) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", "path");
  element.setAttribute("d", path);
  element.setAttribute("class", className);
  return element;
}

export function mark(selected) {
  for (const node of nodes()) node.firstElementChild.ariaCurrent = node.dataset.name === selected ? "true" : null;
}

function place(element, { x, y }) {
  element.style.translate = `${Math.round(x)}px ${Math.round(y)}px`;
}

// Elements are kept, so that they keep the focus and glide to a new place.
function update(html) {
  const old = new Map(nodes().map((node) => [node.dataset.name, node]));
  const fresh = [...document.createRange().createContextualFragment(html).children].map((node) => {
    const kept = old.get(node.dataset.name);
    if (!kept) return node;
    old.delete(node.dataset.name);
    Object.assign(kept.dataset, node.dataset);
    kept.className = node.className;
    kept.firstElementChild.title = node.firstElementChild.title;
    kept.firstElementChild.replaceChildren(...node.firstElementChild.children);
    return kept;
  });
  for (const node of old.values()) node.remove();
  fresh.forEach((node, index) => nodeList.children[index] !== node && nodeList.insertBefore(node, nodeList.children[index] ?? null));
}

function drawEdges(selected) {
  const loose = new Map(nodes().map(({ dataset }) => [dataset.name, JSON.parse(dataset.loose)]));
  const [lines, cuts] = [[], []];
  for (const { from, to, path, middle } of layout.edges) {
    const lit = [from, to].includes(selected) ? "lit" : "";
    lines.push(line(path, `${lit} ${loose.get(to).includes(from) ? "loose" : ""}`));
    const cut = document.getElementById("cut").content.firstElementChild.cloneNode(true);
    cut.ariaLabel = cut.title = board.dataset.disconnect.replace(/FROM|TO/g, (word) => (word === "TO" ? to : from));
    Object.assign(cut.dataset, { from, to });
    cut.classList.toggle("lit", Boolean(lit));
    place(cut, middle);
    cuts.push(cut);
  }
  board.querySelector(".graph-edges").replaceChildren(...lines);
  document.getElementById("cuts").replaceChildren(...cuts);
}

function draw({ canvas, selected }, resized) {
  const focused = board.contains(document.activeElement);
  if (canvas !== markup) update((markup = canvas) ?? "");
  board.dataset.state = canvas === null ? "unread" : nodeList.children.length ? "drawn" : "empty";
  const graph = nodes().map(({ dataset }) => ({ name: dataset.name, needs: JSON.parse(dataset.needs) }));
  const reshaped = JSON.stringify(graph) !== shape;
  if (reshaped) [shape, layout] = [JSON.stringify(graph), graph.length ? layOut(graph) : { edges: [] }];
  nodes().forEach((node, index) => place(node, layout.boxes[index]));
  drawEdges(selected);
  mark(selected);
  if (graph.length && board.offsetWidth && (reshaped || resized)) {
    Object.assign(viewport.level.style, { width: `${layout.size.width}px`, height: `${layout.size.height}px` });
    viewport.present(layout.size, cardOf(selected) ?? nodeList.firstElementChild);
  }
  if (focused && !board.contains(document.activeElement)) (cardOf(selected) ?? viewport.frame).focus();
}

onChange((view, cause) => cause !== "state" && draw(view));
new ResizeObserver(() => draw(state.view, true)).observe(board);
