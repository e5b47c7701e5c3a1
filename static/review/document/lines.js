// The lines of the page in view, which a person picks with a click, or with the keys of a search box.

import { placeAt } from "./viewer.js";

const plain = (text) => text.toLowerCase().replace(/\s+/g, "");

export class Lines {
  #pages = new Map();
  #wanted = false;
  #options = [];
  #active = null;
  #start = null;

  /** `on` has `pick(line, {adds})`, `say(message, text)` and `leave()`. A line is `{text, box}`. */
  constructor(viewer, on) {
    Object.assign(this, { viewer, on });
    this.list = viewer.root.querySelector(".viewer-lines");
    this.search = viewer.root.querySelector("[role=combobox]");
    viewer.addEventListener("turn", () => this.#wanted && this.#draw());
    this.list.addEventListener("click", ({ target, shiftKey }) => target.line && on.pick(target.line, { adds: shiftKey }));
    this.search.addEventListener("input", () => this.#activate(this.#bestMatch()));
    this.search.addEventListener("keydown", (event) => event.isComposing || this.#press(event));
    this.search.addEventListener("blur", () => this.#close());
  }

  /** Reading a picture's text takes the server seconds, so it is asked for only once it may be used. */
  load() {
    if (this.#wanted) return;
    this.#wanted = true;
    this.#draw();
  }

  /** Gives the keys to the search box, starting at the line nearest to the box, if there is one. */
  open(box) {
    this.#start = box;
    Object.assign(this.search, { hidden: false, value: "", ariaExpanded: "true" });
    this.search.focus({ preventScroll: true });
    this.load();
    this.#activateFirst();
  }

  /** The nearest line to the right of this one, at the same height. */
  rightOf({ box: [, top, right, bottom] }) {
    const middle = (box) => (box[1] + box[3]) / 2;
    const inRow = this.#options.map(({ line }) => line).filter(({ box }) => box[2] > right && top < middle(box) && middle(box) < bottom);
    return inRow.sort((a, b) => a.box[0] - b.box[0])[0];
  }

  #close() {
    Object.assign(this.search, { hidden: true, value: "", ariaExpanded: "false" });
    this.#activate(null);
  }

  async #draw() {
    const url = `${this.viewer.pageUrl}lines/`;
    this.#show([]);
    this.list.ariaBusy = "true";
    if (!this.#pages.has(url)) this.#pages.set(url, fetch(url).then((reply) => reply.json()).catch(() => ({})));
    const { lines, message } = await this.#pages.get(url);
    if (!lines) this.#pages.delete(url);
    if (url !== `${this.viewer.pageUrl}lines/`) return;
    this.list.ariaBusy = null;
    this.#show(lines ?? []);
    if (!lines?.length) this.on.say("noLines", message ?? "");
    else if (!this.search.hidden) this.#activateFirst();
  }

  #show(lines) {
    this.#options = lines.map((line, number) => {
      const option = Object.assign(document.createElement("div"), { id: `document-line-${number}`, role: "option", title: line.text, line });
      option.ariaLabel = line.text;
      placeAt(option, line.box);
      return option;
    });
    this.list.replaceChildren(...this.#options);
    this.list.hidden = !lines.length;
    this.#activate(null);
  }

  #matches() {
    const typed = plain(this.search.value);
    return this.#options.filter(({ line }) => plain(line.text).includes(typed));
  }

  /** A whole line goes before a line's start, and that before a word's, so "total" finds TOTAL before SUBTOTAL. */
  #bestMatch() {
    const typed = plain(this.search.value);
    const rank = ({ line: { text } }) => {
      if (plain(text) === typed) return 0;
      if (plain(text).startsWith(typed)) return 1;
      return text.split(/\s+/).some((word) => plain(word).startsWith(typed)) ? 2 : 3;
    };
    return this.#matches().sort((a, b) => rank(a) - rank(b))[0];
  }

  #activateFirst() {
    if (this.search.value) return this.#activate(this.#bestMatch());
    const start = this.#start;
    const distance = ({ line: { box } }) => (start ? Math.abs(box[2] - start[2]) + 10 * Math.abs(box[1] - start[1]) : 0);
    this.#activate(this.#matches().sort((a, b) => distance(a) - distance(b))[0]);
  }

  #activate(option) {
    const matches = new Set(this.search.value ? this.#matches() : []);
    for (const each of this.#options) {
      each.ariaSelected = String(each === option);
      each.classList.toggle("is-match", matches.has(each));
    }
    this.#active = option;
    if (option) {
      this.search.setAttribute("aria-activedescendant", option.id);
      this.viewer.reveal(option);
      this.on.say("line", option.line.text);
    } else {
      this.search.removeAttribute("aria-activedescendant");
      if (this.search.value && this.#options.length) this.on.say("noMatch");
    }
  }

  #press(event) {
    const { key, shiftKey } = event;
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    const turn = { PageDown: 1, PageUp: -1 }[key];
    if (!step && !turn && key !== "Enter" && key !== "Escape") return;
    // The task page must not take this Enter for a decision.
    event.preventDefault();
    event.stopPropagation();
    if (step) {
      const matches = this.#matches();
      this.#activate(matches.at((matches.indexOf(this.#active) + step) % matches.length));
    } else if (turn) {
      this.#start = null;
      this.viewer.turnTo(this.viewer.page + turn);
    } else if (key === "Escape") {
      this.on.leave();
    } else if (this.#active) {
      this.on.pick(this.#active.line, { adds: shiftKey, staysOpen: shiftKey });
    }
  }
}
