// Shows one page of a task's documents, zoomed and turned. Only the page in view is loaded.

const ZOOM_STEP = 1.25;
const ZOOMS = [0.25, 8];
// A fitted page is whole if it can be at least this wide, and otherwise scrolls. A till receipt has shorter lines.
const LEGIBLE_PX = { sheet: 640, receipt: 380 };

const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

/** Lays an element over a box of the page: left, top, right and bottom, in fractions. */
export function placeAt(element, box) {
  const [left, top, right, bottom] = box.map((each) => clamp(each, 0, 1) * 100);
  element.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

export class Viewer extends EventTarget {
  page = 1;
  #count = Infinity;
  #zoom = 1;
  #turns = 0;
  #source = null;
  #loading = null;

  constructor(root) {
    super();
    this.root = root;
    const parts = ["frame", "sheet", "paper", "paper img", "source", "problem", "name select", "pages input"];
    [this.frame, this.sheet, this.paper, this.image, this.mark, this.problem, this.switcher, this.pageBox] =
      parts.map((part) => root.querySelector(`.viewer-${part}`));
    // The buttons leave the focus where it is, so that Enter and the field to fill stay what they were.
    root.addEventListener("mousedown", (event) => event.target.closest("button, .viewer-paper") && event.preventDefault());
    root.addEventListener("click", ({ target }) => this.#act(target.closest("[data-does]")?.dataset.does));
    this.switcher.addEventListener("change", () => this.#open(this.switcher.selectedIndex));
    this.pageBox.addEventListener("change", () => this.turnTo(Number(this.pageBox.value)));
    root.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || ![this.pageBox, this.switcher].includes(event.target)) return;
      // Elsewhere, Enter accepts the task.
      event.stopPropagation();
      this.turnTo(Number(this.pageBox.value));
    });
    this.frame.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.#zoomTo(this.#zoom * ZOOM_STEP ** clamp(-event.deltaY / 40, -1, 1));
    }, { passive: false });
    new ResizeObserver(() => this.#layOut()).observe(this.frame);
    this.shown = this.#open(0);
  }

  /** The document's position in the switcher. */
  get index() {
    return this.switcher.selectedIndex;
  }

  get pageUrl() {
    return `${this.#pagesUrl}${this.page}/`;
  }

  get #pagesUrl() {
    return this.switcher.selectedOptions[0].dataset.pages;
  }

  /** Marks `{index, page, box}` and brings it into view. Null takes the mark away. */
  showSource(source) {
    this.#source = source;
    if (source && source.index !== this.index) this.#open(source.index, source.page);
    else if (source && source.page !== this.page && source.page <= this.#count) this.turnTo(source.page);
    else this.#markSource();
  }

  turnTo(page) {
    const before = this.page;
    if (Number.isInteger(page)) this.page = clamp(page, 1, this.#count);
    this.pageBox.value = this.page;
    if (this.page !== before) this.#load();
  }

  /** Scrolls the frame, and never the window, until the element is in view. */
  reveal(element) {
    const [box, frame] = [element, this.frame].map((each) => each.getBoundingClientRect());
    const { clientWidth, clientHeight } = this.frame;
    const shift = (start, size, room) => (start >= 0 && start + size <= room ? 0 : start - Math.max((room - size) / 2, 8));
    this.frame.scrollBy(shift(box.x - frame.x, box.width, clientWidth), shift(box.y - frame.y, box.height, clientHeight));
  }

  #act(action) {
    if (action === "previous") this.turnTo(this.page - 1);
    else if (action === "next") this.turnTo(this.page + 1);
    else if (action === "in") this.#zoomTo(this.#zoom * ZOOM_STEP);
    else if (action === "out") this.#zoomTo(this.#zoom / ZOOM_STEP);
    else if (action === "fit") this.#zoomTo(1);
    else if (action === "switch") this.#open((this.index + 1) % this.switcher.length);
    else if (action === "rotate") {
      this.#turns = (this.#turns + 1) % 4;
      this.#layOut();
      this.#markSource();
    }
  }

  #open(index, page = 1) {
    this.switcher.selectedIndex = index;
    [this.page, this.pageBox.value, this.#count, this.#zoom, this.#turns] = [page, page, Infinity, 1, 0];
    for (const link of this.root.querySelectorAll("a[download]")) link.href = this.switcher.value;
    this.#countPages();
    return this.#load();
  }

  async #countPages() {
    const url = this.#pagesUrl;
    const { pages } = await fetch(url).then((reply) => reply.json()).catch(() => ({}));
    if (url !== this.#pagesUrl) return;
    this.#count = pages?.length || 1;
    this.root.querySelector("[data-count]").textContent = this.#count;
    this.pageBox.parentElement.hidden = this.#count < 2;
    this.turnTo(this.page);
  }

  async #load() {
    const loading = (this.#loading = Symbol());
    const url = this.pageUrl;
    delete this.root.dataset.shown;
    this.#showProblem(null);
    if (this.image.getAttribute("src") !== url) this.image.src = url;
    this.dispatchEvent(new Event("turn"));
    const problem = await this.image.decode().then(() => null, () => loading === this.#loading && this.#whyNot(url));
    if (loading !== this.#loading) return;
    if (problem) return this.#showProblem(problem);
    this.root.dataset.shown = this.page;
    this.#layOut();
    this.frame.scrollTop = 0;
    this.#markSource();
  }

  async #whyNot(url) {
    const reply = await fetch(url).catch(() => null);
    const unavailable = [403, 404].includes(reply?.status);
    const said = await reply?.json().catch(() => null);
    return unavailable ? { text: this.root.dataset.unavailable, unavailable } : { text: said?.message ?? this.root.dataset.failed };
  }

  #showProblem(problem) {
    this.problem.hidden = !problem;
    this.sheet.hidden = Boolean(problem);
    this.problem.querySelector("p").textContent = problem?.text ?? "";
    for (const link of this.root.querySelectorAll("a[download]")) link.hidden = Boolean(problem?.unavailable);
  }

  #zoomTo(zoom) {
    const { frame } = this;
    const x = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
    const y = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
    this.#zoom = clamp(zoom, ...ZOOMS);
    this.#layOut();
    frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
  }

  #layOut() {
    if (!this.root.dataset.shown || !this.root.isConnected) return;
    const upright = [this.image.naturalWidth, this.image.naturalHeight];
    const [width, height] = this.#turns % 2 ? upright.toReversed() : upright;
    const margins = 2 * parseFloat(getComputedStyle(this.sheet).paddingLeft) + 1;
    const [across, down] = [(this.frame.clientWidth - margins) / width, (this.frame.offsetHeight - margins) / height];
    const legible = height > 1.8 * width ? LEGIBLE_PX.receipt : LEGIBLE_PX.sheet;
    const scale = this.#zoom * Math.min(across, Math.max(down, legible / width));
    const size = ([wide, high]) => ({ width: `${wide * scale}px`, height: `${high * scale}px` });
    Object.assign(this.sheet.style, size([width, height]));
    Object.assign(this.paper.style, size(upright), { rotate: `${this.#turns * 90}deg` });
  }

  #markSource() {
    const source = this.#source;
    this.mark.hidden = !(source?.index === this.index && source.page === this.page);
    if (this.mark.hidden) return;
    placeAt(this.mark, source.box);
    this.reveal(this.mark);
  }
}
