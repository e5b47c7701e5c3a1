// What the pointer and the keyboard do on the canvas.
import { board, cardOf, line, mark, nameAt, nodes, viewport } from "./canvas.js";
import { curve } from "./layout.js";
import { edit, select } from "./store.js";

const DIRECTIONS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
let origin = null;

function connectFrom(name) {
  origin = name;
  board.classList.toggle("connecting", name !== null);
}

function choose(name) {
  if (origin === null) return mark(name), select(name);
  if (name && name !== origin) edit({ do: "connect", node: name, other: origin });
  connectFrom(null);
}

function centre(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

function neighbour(card, [dx, dy]) {
  const from = centre(card);
  const ahead = nodes().map((node) => {
    const { x, y } = centre(node);
    const [along, across] = [(x - from.x) * dx + (y - from.y) * dy, Math.abs((x - from.x) * dy + (y - from.y) * dx)];
    return { node, along, cost: along + across * (dx ? 8 : 0.25) };
  });
  return ahead.filter(({ along }) => along > 4).sort((a, b) => a.cost - b.cost)[0]?.node;
}

async function focusPanel(name, selector) {
  await select(name);
  const control = document.querySelector(selector);
  control?.focus();
  if (control?.id === "node-name") control.select();
}

board.addEventListener("click", ({ target, detail }) => {
  const [name, cut] = [nameAt(target), target.closest(".board-cut")?.dataset];
  if (cut) edit({ do: "disconnect", node: cut.to, other: cut.from });
  else if (target.closest("#flow-settings")) connectFrom(null), choose("");
  else if (name === undefined || target.matches(".board-port")) return;
  else if (origin !== null || detail === 1) choose(name);
  else focusPanel(name, detail ? "#node-name" : "#panel");
});

// A press on the background pans. One that goes nowhere clears the selection.
viewport.frame.addEventListener("pointerdown", (down) => {
  if (down.target.matches(".board-port")) return pull(down);
  if (down.button || down.target.closest("button") || (down.target === viewport.frame && (down.offsetX > down.target.clientWidth || down.offsetY > down.target.clientHeight))) return;
  addEventListener("pointerup", (up) => Math.hypot(up.x - down.x, up.y - down.y) < 4 && choose(""), { once: true });
});

// Dragging from a node's port connects it. So does a tap there, and another on the next node.
function pull(down) {
  const port = down.target;
  const local = ({ x, y }) => {
    const box = viewport.level.getBoundingClientRect();
    return { x: (x - box.x) / viewport.scale, y: (y - box.y) / viewport.scale };
  };
  const wire = board.querySelector(".graph-edges").appendChild(line("", "lit loose"));
  const done = new AbortController();
  const on = (type, listener) => addEventListener(type, listener, { signal: done.signal });
  const end = () => (done.abort(), wire.remove());
  connectFrom(nameAt(port));
  on("pointermove", (move) => wire.setAttribute("d", curve(local(centre(port)), local(move))));
  on("pointercancel", end);
  on("pointerup", (up) => {
    end();
    if (Math.hypot(up.x - down.x, up.y - down.y) > 6 && origin !== null) choose(nameAt(document.elementFromPoint(up.x, up.y)));
  });
}

board.addEventListener("keydown", (event) => {
  const [name, { key }] = [nameAt(event.target), event];
  if (key === "Escape") return choose("");
  if (name === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key in DIRECTIONS) {
    const next = neighbour(event.target, DIRECTIONS[key])?.dataset.name;
    cardOf(next)?.focus();
    if (next !== undefined && origin === null) choose(next);
  } else if (key === "Delete" || key === "Backspace") edit({ do: "delete", node: name });
  else if (key === "F2") focusPanel(name, "#node-name");
  else if (key.toLowerCase() === "c") connectFrom(name);
  else return;
  event.preventDefault();
});
