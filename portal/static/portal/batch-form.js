// The new-batch form: a live preview, and submitting without leaving the page until it has worked.

import { DropZone } from "./drop-zone.js";
import { csrfToken, send } from "./http.js";

const PAUSE_MS = 500;

const form = document.getElementById("batch");
const [verdict, status, sent, button] = ["verdict", "status", "sent", "submit-batch"].map((id) =>
  document.getElementById(id),
);
const texts = form.dataset;
const zones = [...form.querySelectorAll("[data-files]")].map((zone) => new DropZone(zone, form, previewSoon));

let timer;
let previewing = Promise.resolve();
let latest = 0;

const zonesInUse = () => zones.filter((zone) => zone.inUse);
const uploads = () => zonesInUse().flatMap((zone) => zone.uploads);
const isPending = (upload) => !upload.failed && upload.state !== "done";

function post({ preview = false, ...options }) {
  const body = new FormData(form);
  body.set("csrfmiddlewaretoken", csrfToken());
  if (preview) body.set("preview", "1");
  for (const zone of zonesInUse()) zone.appendTo(body, { preview });
  return send("POST", location.pathname, { body, ...options });
}

function say(text, { trouble = false } = {}) {
  Object.assign(status, { textContent: text, hidden: !text });
  status.classList.toggle("text-danger", trouble);
}

function show(answer, { markFields }) {
  const redirected = answer.status && new URL(answer.responseURL).pathname !== location.pathname;
  if (redirected || answer.status !== 200) {
    return say(redirected ? texts.textSignedOut : texts.textNoAnswer, { trouble: true });
  }
  say("");
  verdict.innerHTML = answer.responseText;
  const atFault = [...verdict.querySelectorAll("[data-fault]")].map(({ dataset }) => dataset.fault);
  for (const field of form.querySelectorAll("[name], [data-field]")) {
    if (!atFault.includes(field.dataset.field ?? field.name)) {
      field.classList.remove("is-invalid");
    } else if (markFields) {
      field.classList.add("is-invalid");
      field.closest("details")?.setAttribute("open", "");
    }
  }
}

function previewSoon() {
  clearTimeout(timer);
  timer = setTimeout(preview, PAUSE_MS);
}

/** One at a time, since each holds quota for its files, and only the latest is worth sending. */
function preview() {
  const mine = ++latest;
  const wanted = () => mine === latest && !button.disabled;
  previewing = previewing.then(async () => {
    if (!wanted()) return;
    const table = zonesInUse().find(({ field }) => field === "table");
    if (table?.uploads.some(isPending)) {
      verdict.replaceChildren();
      return say(texts.textTablePending);
    }
    const answer = await post({ preview: true });
    if (wanted()) show(answer, { markFields: false });
  });
}

async function submit() {
  say(texts.textUploading);
  while (uploads().some(isPending)) await Promise.all(uploads().map(({ ended }) => ended));
  if (uploads().some(({ failed }) => failed)) return say(texts.textUploadFailed, { trouble: true });

  say(texts.textSending);
  await previewing;
  const answer = await post({ onProgress: (value, max) => Object.assign(sent, { max, value, hidden: false }) });
  sent.hidden = true;
  if (answer.status === 201) {
    for (const upload of uploads()) upload.forget();
    return answer.getResponseHeader("Location");
  }
  show(answer, { markFields: true });
  verdict.scrollIntoView({ block: "nearest" });
}

form.addEventListener("input", previewSoon);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (event.submitter !== button) return preview();
  button.disabled = true;
  const address = await submit();
  clearTimeout(timer);
  if (address) location.assign(address);
  else button.disabled = false;
});

// Coming back to a page that the browser kept alive: its uploads are used up, so start afresh.
addEventListener("pageshow", ({ persisted }) => persisted && button.disabled && location.reload());

// A file dropped beside its target would replace the page, and all that was typed.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
