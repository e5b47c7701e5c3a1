// Places the nodes of one level of a graph, and draws its edges. An open sub-flow is a level of its own.
const CARD = { width: 172, height: 52 };
const SLIM_WIDTH = 114;
const INSET = 14;
const SVG = "http://www.w3.org/2000/svg";

export const nodesOf = (level) => [...level.querySelectorAll(":scope > .graph-node")];

// With `slim`, cards are narrower, so that three fit side by side on a phone.
export function layOut(level, direction, slim = false) {
  level.toggleAttribute("data-view-slim", slim);
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: direction, nodesep: slim ? 8 : 20, edgesep: 12, ranksep: direction === "LR" ? 44 : 32 });
  const nodes = nodesOf(level);
  // Numbers for keys, because a node may be called anything, such as `constructor`.
  const keys = new Map(nodes.map((node, index) => [node.dataset.name, String(index)]));
  nodes.forEach((node, index) => graph.setNode(String(index), measure(node, direction, slim)));
  const needs = nodes.map((node) => node.dataset.needs.split(" ").filter(Boolean).map((name) => keys.get(name)));
  withoutImplied(needs).forEach((direct, index) => direct.forEach((need) => graph.setEdge(need, String(index), {})));
  dagre.layout(graph);
  keepDefinitionOrder(graph, direction);

  nodes.forEach((node, index) => {
    const { x, y, width, height } = graph.node(String(index));
    place(node, { left: x - width / 2, top: y - height / 2, width, height });
  });
  const edges = graph.edges().map((edge) => {
    const arrow = document.createElementNS(SVG, "g");
    for (const part of route(graph.node(edge.v), graph.node(edge.w), graph.edge(edge).points, direction)) {
      arrow.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", part);
    }
    arrow.ends = [nodes[edge.v], nodes[edge.w]];
    return arrow;
  });
  level.querySelector(":scope > .graph-edges").replaceChildren(...edges);
  const { width, height } = graph.graph();
  place(level, { width, height });
  return { width, height };
}

// A node needs every node that it mentions. An edge that a longer path implies says nothing about
// the order of steps, and such edges are what tangles a graph and slows its layout.
function withoutImplied(needs) {
  const known = [];
  const ancestors = (key) => (known[key] ??= new Set(needs[key].flatMap((need) => [need, ...ancestors(need)])));
  return needs.map((all) => all.filter((need) => !all.some((other) => ancestors(other).has(need))));
}

// dagre may as well mirror a graph. Of the two, this takes the one whose siblings read in the order written.
function keepDefinitionOrder(graph, direction) {
  const [along, across, size] = direction === "LR" ? ["x", "y", "height"] : ["y", "x", "width"];
  const boxes = graph.nodes().map((key) => graph.node(key));
  const lean = boxes.slice(1).reduce((sum, box, i) => sum + (box[along] === boxes[i][along] ? Math.sign(box[across] - boxes[i][across]) : 0), 0);
  if (lean >= 0) return;
  const points = graph.edges().flatMap((edge) => graph.edge(edge).points);
  for (const point of new Set([...boxes, ...points])) point[across] = graph.graph()[size] - point[across];
}

function measure(node, direction, slim) {
  if (!("viewOpen" in node.dataset)) return { ...CARD, width: slim ? SLIM_WIDTH : CARD.width };
  const level = node.querySelector(":scope > .graph-level");
  const { width, height } = layOut(level, direction, slim);
  place(level, { left: INSET, top: CARD.height + INSET });
  return { width: width + 2 * INSET, height: height + CARD.height + 2 * INSET };
}

function place(element, box) {
  for (const [side, pixels] of Object.entries(box)) element.style[side] = `${Math.round(pixels)}px`;
}

// A line and its arrowhead, from the middle of one side to the middle of the next, through the lanes that dagre kept clear.
function route(from, to, points, direction) {
  const [along, across, size] = direction === "LR" ? ["x", "y", "width"] : ["y", "x", "height"];
  const at = (a, b) => (direction === "LR" ? `${a} ${b}` : `${b} ${a}`);
  const lanes = points.slice(1, -1).filter((_, index) => index % 2);
  const reach = CARD[size] / 2;
  const stops = [...lanes.map((lane) => [lane[along] - reach, lane[across], 2 * reach]), [to[along] - to[size] / 2 - 2, to[across], 0]];
  let [a, b] = [from[along] + from[size] / 2, from[across]];
  let path = `M${at(a, b)}`;
  for (const [nextA, nextB, straight] of stops) {
    const middle = (a + nextA) / 2;
    path += `C${at(middle, b)} ${at(middle, nextB)} ${at(nextA - 4, nextB)}L${at(nextA + straight, nextB)}`;
    [a, b] = [nextA + straight, nextB];
  }
  return [path, `M${at(a - 4, b - 3.5)}L${at(a, b)}L${at(a - 4, b + 3.5)}`];
}
