// The page where documents are dropped. Each goes up in a request of its own, and the form sends their ids.
import { upload } from "./attach.js";

const AT_ONCE = 3;
const SYSTEM_FILE = /^(\.|~\$)|^(thumbs\.db|ehthumbs\.db|desktop\.ini|__macosx|icon\r)$/i;
const form = document.getElementById("drop-form");
const [zone, chooser, list, start, summary, progress] = ["drop-zone", "documents", "dropped", "start-documents", "drop-summary", "drop-progress"].map((id) => document.getElementById(id));
/** Each has `name`, `row` and `state`; then `attachment` once it is done, or `reason` if it has failed. */
let entries = [];
const queue = [];
let active = 0;

function refresh() {
  const count = (state) => entries.filter((each) => each.state === state).length;
  const [done, waiting, failed] = ["done", "waiting", "failed"].map(count);
  const words = start.dataset;
  start.disabled = waiting > 0 || !done;
  start.querySelector("span").textContent = (!done || waiting ? words.none : done > 1 ? words.many : words.one).replace("{count}", done.toLocaleString());
  summary.textContent = entries.length ? summary.dataset.text.replace("{done}", done.toLocaleString()).replace("{total}", entries.length.toLocaleString()) : "";
  [progress.hidden, progress.max, progress.value] = [!waiting, entries.length || 1, done + failed];
  list.hidden = !entries.length;
}

function mark(entry, state, reason = "") {
  Object.assign(entry, { state, reason });
  entry.row.dataset.state = state;
  entry.row.querySelector(".field-error").textContent = reason;
}

function add(given) {
  const entry = { ...given, row: document.getElementById("dropped-row").content.firstElementChild.cloneNode(true), stop: new AbortController() };
  entry.row.querySelector(".dropped-name").textContent = entry.name;
  entry.row.querySelector("[data-remove]").onclick = () => {
    entries = entries.filter((each) => each !== entry);
    entry.stop.abort();
    (entry.row.nextElementSibling?.querySelector("[data-remove]") ?? chooser).focus();
    entry.row.remove();
    refresh();
  };
  const retry = entry.row.querySelector("[data-retry]");
  retry.hidden = !entry.file || entry.file.size > Number(zone.dataset.mostBytes);
  retry.onclick = () => enqueue([entry]);
  mark(entry, entry.attachment ? "done" : "failed", entry.reason);
  entries.push(entry);
  list.append(entry.row);
  return entry;
}

function enqueue(waiting) {
  for (const entry of waiting) {
    mark(entry, "waiting");
    queue.push(entry);
  }
  refresh();
  while (active < AT_ONCE && queue.length) sendQueued();
}

async function sendQueued() {
  active += 1;
  for (let entry; (entry = queue.shift()); refresh()) {
    if (entry.stop.signal.aborted) continue;
    const bar = entry.row.querySelector("progress");
    try {
      entry.attachment = (await upload(entry.file, zone.dataset, (share) => (bar.value = share), entry.stop.signal)).attachment;
      mark(entry, "done");
    } catch (error) {
      mark(entry, "failed", error.message);
    }
  }
  active -= 1;
}

function take(files) {
  const wanted = files.filter((file) => !SYSTEM_FILE.test(file.name));
  // Without its extension, "a.pdf" comes before its copy "a (1).pdf", so the copy is the one left out.
  const stem = (file) => file.name.replace(/\.[^.]*$/, "");
  wanted.sort((one, other) => stem(one).localeCompare(stem(other), undefined, { numeric: true }));
  enqueue(wanted.map((file) => add({ name: file.name, file })));
}

/** The files of a dropped file or folder. One that cannot be read is listed as failed. */
async function filesOf(item) {
  if (SYSTEM_FILE.test(item.name)) return [];
  try {
    if (item.isFile) return [await new Promise(item.file.bind(item))];
    const [reader, found] = [item.createReader(), []];
    for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) found.push(...some);
    return (await Promise.all(found.map(filesOf))).flat();
  } catch (error) {
    add({ name: item.name, reason: error.message });
    return [];
  }
}

chooser.addEventListener("change", () => {
  take([...chooser.files]);
  chooser.value = "";
});
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files") || event.target.closest(".attach")) return;
  event.preventDefault();
  zone.classList.add("is-over");
});
document.addEventListener("dragleave", () => zone.classList.remove("is-over"));
document.addEventListener("drop", async (event) => {
  zone.classList.remove("is-over");
  if (!event.dataTransfer.types.includes("Files") || event.target.closest(".attach")) return;
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => (item.webkitGetAsEntry() ? filesOf(item.webkitGetAsEntry()) : [item.getAsFile()]));
  take((await Promise.all(found)).flat());
});

let isSent = false;
form.addEventListener("submit", () => {
  form.elements.files.value = JSON.stringify(entries.map(({ name, attachment, reason }) => ({ name, attachment, reason })));
  isSent = true;
});
addEventListener("beforeunload", (event) => entries.length && !isSent && event.preventDefault());

// The files of a form that came back with a fault.
JSON.parse(form.elements.files.value || "[]").forEach(add);
refresh();
