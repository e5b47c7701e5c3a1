// Brings every .graph to life. The server sends nodes and their states; they are laid out again only
// when the shape changes, so a live update costs no layout and moves nothing.
import { layOut, nodesOf } from "./graph-layout.js";
import { Viewport } from "./graph-viewport.js";

const FEW_NODES = 30;
const graphs = new WeakMap();

class Graph {
  constructor(element) {
    this.element = element;
    this.viewport = new Viewport(element);
    for (const node of this.nodes) {
      if (node.querySelector(".focus") || this.chosen?.startsWith(`${node.dataset.step}.`)) node.dataset.viewOpen = "";
    }
    element.addEventListener("click", (event) => {
      const node = event.target.closest(".graph-toggle")?.parentElement;
      node?.toggleAttribute("data-view-open");
      if (node) this.update(node);
    });
    // Also the first layout of a graph that was hidden until now.
    new ResizeObserver(() => this.update()).observe(element);
  }

  get nodes() {
    return [...this.element.querySelectorAll(".graph-node")];
  }

  get chosen() {
    return document.querySelector("[data-chosen-step]")?.dataset.chosenStep;
  }

  update(anchor) {
    const { nodes, chosen, element } = this;
    if (!element.offsetWidth || !nodes.length) return;
    // An item of a map has no node of its own, so the map's stands for it.
    const current = nodes.findLast(({ dataset }) => chosen === dataset.step || [".", "["].some((mark) => chosen?.startsWith(dataset.step + mark)));
    for (const node of nodes) {
      node.firstElementChild.ariaCurrent = node === current ? "true" : null;
      node.querySelector(":scope > .graph-toggle")?.setAttribute("aria-expanded", "viewOpen" in node.dataset);
    }
    const shape = JSON.stringify(nodes.map(({ dataset }) => [dataset.step, dataset.needs, dataset.viewOpen]));
    const resized = element.offsetWidth !== this.width;
    const unplaced = nodesOf(this.viewport.level).some((node) => !node.style.left);
    const reshaped = shape !== this.shape || unplaced || (resized && nodes.length <= FEW_NODES);
    if (reshaped) this.size = this.#layOut(nodes);
    if (reshaped || resized) {
      const notable = [".focus", "[data-status=failed]", "[data-status=waiting]", "[data-status=running]"]
        .map((selector) => nodes.findLast((node) => node.matches(selector) && node.offsetParent))
        .find(Boolean);
      this.viewport.present(this.size, anchor ?? (current?.offsetParent ? current : notable) ?? nodes[0]);
    }
    // A step that was chosen elsewhere, such as on the timeline, is brought into view.
    if (chosen !== this.shown && current?.offsetParent) this.viewport.reveal(current);
    [this.shape, this.width, this.shown] = [shape, element.offsetWidth, chosen];
    element.dataset.viewReady = "";
    for (const edge of element.querySelectorAll(".graph-edges g")) {
      const [from, to] = edge.ends;
      edge.classList.toggle("lit", edge.ends.includes(current) || (from.matches(".focus, .downstream") && to.matches(".downstream")));
      edge.classList.toggle("unreached", ["pending", "skipped", "cancelled"].includes(to.dataset.status));
    }
  }

  // Left to right, unless a small graph is clearly larger from top to bottom, or fits a phone that way.
  #layOut(nodes) {
    const { viewport } = this;
    if (nodes.length > FEW_NODES) return layOut(viewport.level, "LR");
    const downward = viewport.scaleToFit(layOut(viewport.level, "TB"));
    if (viewport.narrow && downward < viewport.legible) {
      const slim = layOut(viewport.level, "TB", true);
      if (viewport.scaleToFit(slim) >= viewport.legible) return slim;
    }
    const across = layOut(viewport.level, "LR");
    return Math.min(downward, 1) > 1.15 * viewport.scaleToFit(across) ? layOut(viewport.level, "TB") : across;
  }
}

function updateAll() {
  for (const element of document.querySelectorAll(".graph")) {
    if (!graphs.get(element)?.viewport.level.isConnected) graphs.set(element, new Graph(element));
    graphs.get(element).update();
  }
}

updateAll();
document.addEventListener("htmx:after:settle", updateAll);
