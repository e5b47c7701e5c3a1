// Places the canvas's nodes from top to bottom. Every dependency is drawn, since each can be cut,
// and a faulty definition may have cycles.
const CARD = { width: 224, height: 58 };

export function layOut(nodes) {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: "TB", nodesep: 24, edgesep: 24, ranksep: 56 });
  // Numbers for keys, because a node may be called anything, such as `constructor`.
  const keys = new Map(nodes.map(({ name }, index) => [name, String(index)]));
  for (const key of keys.values()) graph.setNode(key, { ...CARD });
  for (const { name, needs } of nodes) {
    for (const need of needs) if (need !== name) graph.setEdge(keys.get(need), keys.get(name), {});
  }
  dagre.layout(graph);
  const boxes = nodes.map((_, index) => graph.node(String(index)));
  // dagre may as well mirror a graph. Siblings should read in the order written.
  const lean = boxes.slice(1).reduce((sum, box, i) => sum + (box.y === boxes[i].y ? Math.sign(box.x - boxes[i].x) : 0), 0);
  const bends = graph.edges().flatMap((edge) => graph.edge(edge).points);
  if (lean < 0) for (const point of new Set([...boxes, ...bends])) point.x = graph.graph().width - point.x;
  const edges = graph.edges().map((edge) => {
    const [from, to, { points }] = [boxes[edge.v], boxes[edge.w], graph.edge(edge)];
    const lanes = points.slice(1, -1).filter((_, index) => index % 2);
    const [start, end] = [{ x: from.x, y: from.y + CARD.height / 2 }, { x: to.x, y: to.y - CARD.height / 2 - 2 }];
    const middle = lanes[lanes.length >> 1] ?? { x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 };
    return { from: nodes[edge.v].name, to: nodes[edge.w].name, path: curve(start, end, lanes), middle };
  });
  const { width, height } = graph.graph();
  return { boxes: boxes.map(({ x, y }) => ({ x: x - CARD.width / 2, y: y - CARD.height / 2 })), edges, size: { width, height } };
}

// A line with its arrowhead, which runs straight through the lanes that were kept clear beside other nodes.
export function curve(start, end, lanes = []) {
  let { x, y } = start;
  let path = `M${x} ${y}`;
  for (const [nextX, nextY, straight] of [...lanes.map((lane) => [lane.x, lane.y - CARD.height / 2, CARD.height]), [end.x, end.y, 0]]) {
    path += `C${x} ${(y + nextY) / 2} ${nextX} ${(y + nextY) / 2} ${nextX} ${nextY - 4}V${nextY + straight}`;
    [x, y] = [nextX, nextY + straight];
  }
  return `${path}M${x - 4} ${y - 5}L${x} ${y}L${x + 4} ${y - 5}`;
}
