// A file in a value (templates/ui/file.html). Nothing is asked of the server until it comes into view.
// `data-view-file` becomes "unavailable" if the server refuses the file, and "no-preview" if it can only be downloaded.

(() => {
  const inView = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) if (isIntersecting) target.check();
  }, { rootMargin: "200px" });

  customElements.define("attached-file", class extends HTMLElement {
    // A live update may put another file in the same element.
    static observedAttributes = ["data-url"];

    attributeChangedCallback(_name, before, now) {
      if (before === now) return;
      delete this.dataset.viewFile;
      inView.observe(this);
    }

    connectedCallback() {
      inView.observe(this);
    }

    disconnectedCallback() {
      inView.unobserve(this);
    }

    async check() {
      inView.unobserve(this);
      const { url } = this.dataset;
      const image = this.querySelector("img");
      if (image && (await image.decode().then(() => true, () => false))) return;
      const reply = await fetch(url, { method: "HEAD", redirect: "manual" }).catch(() => null);
      if (url !== this.dataset.url) return;
      if ([403, 404, 410].includes(reply?.status)) this.dataset.viewFile = "unavailable";
      else if (image) this.dataset.viewFile = "no-preview";
      else this.#showFirstFrame();
    }

    #showFirstFrame() {
      const player = this.querySelector("audio, video");
      if (!player) return;
      player.onerror = () => (this.dataset.viewFile = "no-preview");
      player.preload = "metadata";
    }
  });

  // A thumbnail that cannot be drawn leaves its empty frame, and not the browser's broken image.
  document.addEventListener("error", ({ target }) => {
    if (target.matches?.(".thumbnail img")) target.dataset.viewBroken = "";
  }, true);
})();
