// Uploads attachments. A form's file field (files/_attach.html) sends its file as soon as it is chosen.

/** Resolves to the file's reference. `settings` is the dataset that files/_uploader.html writes. */
export function upload(file, settings, onProgress, signal) {
  return new Promise((resolve, reject) => {
    if (file.size > Number(settings.mostBytes)) return reject(new Error(settings.tooLarge));
    const [request, body] = [new XMLHttpRequest(), new FormData()]; // fetch() reports no progress.
    body.append("file", file);
    request.open("POST", settings.uploadUrl);
    request.responseType = "json";
    request.setRequestHeader("X-CSRFToken", csrfToken()); // From connection.js.
    request.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 0);
    request.onloadend = () => {
      if (request.status === 201) resolve(request.response);
      else reject(new Error(request.response?.message ?? settings.noAnswer));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

/** For each field that is uploading, a promise of whether its file arrived. */
const uploading = new Map();

function show(field, reference) {
  const [hidden, chooser] = field.querySelectorAll("input");
  const attached = field.querySelector(".attached");
  hidden.value = reference ? JSON.stringify(reference) : "";
  attached.querySelector("span").textContent = reference?.name ?? "";
  [chooser.hidden, attached.hidden, chooser.disabled, chooser.value] = [!!reference, !reference, false, ""];
  if (document.activeElement === document.body || field.contains(document.activeElement)) {
    (reference ? attached.querySelector("button") : chooser).focus();
  }
}

async function attach(field, chooser) {
  const [progress, fault] = [field.querySelector("progress"), field.querySelector(".field-error")];
  [progress.hidden, progress.value, fault.hidden, chooser.disabled] = [false, 0, true, true];
  const [file] = chooser.files;
  const reference = await upload(file, field.dataset, (share) => (progress.value = share)).catch((error) => {
    [fault.hidden, fault.textContent] = [false, `${file.name}: ${error.message}`];
  });
  progress.hidden = true;
  field.parentElement?.querySelector(".errorlist")?.remove();
  show(field, reference);
  uploading.delete(field);
  return !!reference;
}

document.addEventListener("change", ({ target }) => {
  const field = target.closest(".attach");
  if (field && target.files?.length) uploading.set(field, attach(field, target));
});

document.addEventListener("click", ({ target }) => {
  if (target.closest(".attached button")) show(target.closest(".attach"), null);
});

// A form that is sent during an upload goes once its files have arrived.
const delayed = new WeakSet();
document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  const awaited = [...uploading].filter(([field]) => form.contains(field)).map(([, arrival]) => arrival);
  if (!awaited.length) return;
  event.preventDefault();
  event.stopPropagation();
  if (delayed.has(form)) return;
  delayed.add(form);
  const arrived = await Promise.all(awaited);
  delayed.delete(form);
  if (arrived.every(Boolean)) form.requestSubmit(submitter);
}, { capture: true });
