// django-rq's pages: the box that selects every job, and rows that open their link.
document.getElementById("action-toggle")?.addEventListener("change", ({ target }) => {
  for (const box of document.querySelectorAll("input.action-select")) box.checked = target.checked;
});

for (const row of document.querySelectorAll("tr.rq-clickable")) {
  row.addEventListener("click", (event) => event.target.closest("a") || row.querySelector("a").click());
}
