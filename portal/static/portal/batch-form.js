// The new-batch form: a live preview, and submitting without leaving the page until it has worked.

import { DropZone } from "./drop-zone.js";
import { csrfToken, send } from "./http.js";
import { showSnippets } from "./snippets.js";

const PAUSE_MS = 500;

const form = document.getElementById("batch");
const [verdict, status, sent] = ["verdict", "status", "sent"].map((id) => document.getElementById(id));
const buttons = [...form.querySelectorAll("#try-batch, #submit-batch")];
const texts = form.dataset;
const zones = [...form.querySelectorAll("[data-files]")].map((zone) => new DropZone(zone, form, previewSoon));

let timer;
let previewing = Promise.resolve();
let latest = 0;
let submitting = false;

const zonesInUse = () => zones.filter((zone) => zone.inUse);
const uploads = () => zonesInUse().flatMap((zone) => zone.uploads);
const isPending = (upload) => !upload.failed && upload.state !== "done";

function post({ preview = false, button, ...options }) {
  const body = new FormData(form);
  if (button?.name) body.set(button.name, button.value);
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
  const { content } = Object.assign(document.createElement("template"), { innerHTML: answer.responseText });
  showSnippets(content);
  for (const part of content.querySelectorAll("link, .snippets")) part.remove();
  verdict.replaceChildren(content);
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
  const wanted = () => mine === latest && !submitting;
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

function setSubmitting(is) {
  submitting = is;
  for (const button of buttons) button.disabled = is;
}

async function submit(button) {
  say(texts.textUploading);
  while (uploads().some(isPending)) await Promise.all(uploads().map(({ ended }) => ended));
  if (uploads().some(({ failed }) => failed)) return say(texts.textUploadFailed, { trouble: true });

  say(texts.textSending);
  await previewing;
  const onProgress = (value, max) => Object.assign(sent, { max, value, hidden: false });
  const answer = await post({ button, onProgress });
  sent.hidden = true;
  if (answer.status === 201) {
    for (const upload of uploads()) upload.forget();
    return answer.getResponseHeader("Location");
  }
  show(answer, { markFields: true });
  verdict.scrollIntoView({ block: "nearest" });
}

form.addEventListener("input", ({ target }) => target.closest(".snippets") || previewSoon());
if ("filledIn" in texts) preview();

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!buttons.includes(event.submitter)) return preview();
  setSubmitting(true);
  const address = await submit(event.submitter);
  clearTimeout(timer);
  if (address) return location.assign(address);
  setSubmitting(false);
  event.submitter.focus({ preventScroll: true });
});

// Coming back to a page that the browser kept alive: its uploads are used up, so start afresh.
addEventListener("pageshow", ({ persisted }) => persisted && submitting && location.reload());

// A file dropped beside its target would replace the page, and all that was typed.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
