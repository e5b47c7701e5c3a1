// Shows <time> in the reader's zone. The server sends fixed text, so that unchanged HTML stays unchanged.
(() => {
  const language = document.documentElement.lang;
  const relative = new Intl.RelativeTimeFormat(language, { numeric: "auto", style: "short" });
  const absolute = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "medium" });
  const clock = new Intl.DateTimeFormat(language, { timeStyle: "short" });
  const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

  function ago(date) {
    const seconds = (date - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    return unit ? relative.format(Math.trunc(seconds / size), unit) : relative.format(0, "second");
  }

  function refresh() {
    for (const time of document.querySelectorAll("[data-time]")) {
      const date = new Date(time.getAttribute("datetime"));
      time.title = absolute.format(date);
      const text = time.dataset.time === "relative" ? ago(date) : time.dataset.time === "clock" ? clock.format(date) : time.title;
      if (time.textContent !== text) time.textContent = text;
    }
  }

  refresh();
  setInterval(refresh, 15000);
  document.addEventListener("htmx:after:settle", refresh);
})();
