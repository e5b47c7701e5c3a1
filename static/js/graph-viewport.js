// Pan and zoom. Panning is the browser's own scrolling, so touch, keys and focus all work as usual.
const MARGIN = 24;
const STEP = 1.3;
const READABLE = 0.9;
const LEGIBLE = 0.7;
const COMPACT_HEIGHT = 380;
// On a narrow screen the page scrolls, so the frame grows with the graph and the text need not shrink.
const NARROW = matchMedia("(max-width: 56rem)");
const NARROW_HEIGHT = 640;
const NARROW_LEGIBLE = 0.85;

export class Viewport {
  scale = 1;
  size = { width: 1, height: 1 };
  touched = false;

  constructor(graph) {
    this.compact = graph.classList.contains("compact");
    this.board = graph.classList.contains("board");
    this.frame = graph.querySelector(".graph-viewport");
    this.canvas = graph.querySelector(".graph-canvas");
    this.level = this.canvas.firstElementChild;
    graph.addEventListener("click", (event) => this.#press(event.target.closest("[data-zoom]")?.dataset.zoom));
    this.frame.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey) this.#press({ "+": "in", "=": "in", "-": "out", 0: "fit" }[event.key]);
    });
    this.frame.addEventListener("wheel", (event) => this.#pinch(event), { passive: false });
    this.frame.addEventListener("pointerdown", (event) => this.#drag(event));
  }

  get narrow() {
    return NARROW.matches;
  }

  // The smallest scale at which a whole graph is shown unasked.
  get legible() {
    return this.narrow ? NARROW_LEGIBLE : LEGIBLE;
  }

  // How tall the frame may grow, or null where the page gives it its height.
  get #tallest() {
    return this.narrow && !this.board ? NARROW_HEIGHT : this.compact ? COMPACT_HEIGHT : null;
  }

  scaleToFit({ width, height }) {
    const room = this.#tallest ?? this.frame.offsetHeight;
    return Math.min(this.#tallest ? 1 : 1.15, (this.frame.offsetWidth - 2 * MARGIN - 2) / width, (room - 2 * MARGIN - 2) / height);
  }

  // The whole graph if its text stays legible; otherwise the part around `node`.
  present(size, node) {
    this.size = size;
    const tallest = this.#tallest;
    if (!tallest) this.frame.style.height = "";
    const whole = this.scaleToFit(size);
    const scale = this.touched ? this.scale : whole >= this.legible ? whole : READABLE;
    if (tallest) this.frame.style.height = `${Math.ceil(Math.min(tallest, size.height * scale + 2 * MARGIN + 2))}px`;
    this.#zoom(scale);
    this.#centre(node);
  }

  reveal(node) {
    const [box, frame] = [node.getBoundingClientRect(), this.frame.getBoundingClientRect()];
    if (box.right < frame.left || box.left > frame.right || box.bottom < frame.top || box.top > frame.bottom) this.#centre(node);
  }

  #centre(node) {
    const [box, frame] = [node.getBoundingClientRect(), this.frame.getBoundingClientRect()];
    this.frame.scrollBy(box.x + box.width / 2 - frame.x - frame.width / 2, box.y + box.height / 2 - frame.y - frame.height / 2);
  }

  #zoom(scale, point) {
    const frame = this.frame.getBoundingClientRect();
    const { x, y } = point ?? { x: frame.x + frame.width / 2, y: frame.y + frame.height / 2 };
    const before = this.level.getBoundingClientRect();
    const next = Math.min(2, Math.max(Math.min(0.2, this.scaleToFit(this.size)), scale));
    const ratio = next / this.scale;
    this.scale = next;
    this.level.style.scale = next;
    this.canvas.style.width = `${this.size.width * next}px`;
    this.canvas.style.height = `${this.size.height * next}px`;
    const after = this.level.getBoundingClientRect();
    this.frame.scrollBy(after.x + (x - before.x) * ratio - x, after.y + (y - before.y) * ratio - y);
  }

  #press(button) {
    if (!button) return;
    this.touched = true;
    this.#zoom({ in: this.scale * STEP, out: this.scale / STEP, fit: this.scaleToFit(this.size) }[button]);
  }

  #pinch(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.touched = true;
    this.#zoom(this.scale * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 120), event);
  }

  #drag(event) {
    const onScrollbar = event.target === this.frame && (event.offsetX > this.frame.clientWidth || event.offsetY > this.frame.clientHeight);
    if (event.pointerType !== "mouse" || event.button || onScrollbar || event.target.closest("a, button")) return;
    const start = { x: this.frame.scrollLeft + event.x, y: this.frame.scrollTop + event.y };
    const move = ({ x, y }) => this.frame.scrollTo(start.x - x, start.y - y);
    this.frame.setPointerCapture(event.pointerId);
    this.frame.addEventListener("pointermove", move);
    this.frame.addEventListener("lostpointercapture", () => this.frame.removeEventListener("pointermove", move), { once: true });
  }
}
