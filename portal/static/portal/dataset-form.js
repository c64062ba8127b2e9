// The new-dataset form: it is sent once its big files are there, and stays if it is refused.

import { DropZone } from "./drop-zone.js";
import { csrfToken, send } from "./http.js";

const form = document.getElementById("dataset");
const [faults, status, sent] = ["faults", "status", "sent"].map((id) => document.getElementById(id));
const zone = new DropZone(form.querySelector("[data-files]"), form, () => {});
const texts = form.dataset;
const isPending = (upload) => !upload.failed && upload.state !== "done";

function say(text, { trouble = false } = {}) {
  Object.assign(status, { textContent: text, hidden: !text });
  status.classList.toggle("text-danger", trouble);
}

async function submit() {
  faults.replaceChildren();
  say(texts.textSending);
  while (zone.uploads.some(isPending)) await Promise.all(zone.uploads.map(({ ended }) => ended));
  if (zone.uploads.some(({ failed }) => failed)) return say(texts.textUploadFailed, { trouble: true });

  const body = new FormData(form);
  body.set("csrfmiddlewaretoken", csrfToken());
  zone.appendTo(body, { preview: false });
  const onProgress = (value, max) => Object.assign(sent, { max, value, hidden: false });
  const answer = await send("POST", location.pathname, { body, onProgress });
  sent.hidden = true;
  if (answer.status === 201) {
    for (const upload of zone.uploads) upload.forget();
    return answer.getResponseHeader("Location");
  }
  const redirected = answer.status && new URL(answer.responseURL).pathname !== location.pathname;
  if (redirected || answer.status !== 200) {
    return say(redirected ? texts.textSignedOut : texts.textNoAnswer, { trouble: true });
  }
  say("");
  faults.innerHTML = answer.responseText;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  event.submitter.disabled = true;
  const address = await submit();
  if (address) return location.assign(address);
  event.submitter.disabled = false;
});

// Coming back to a page that the browser kept alive: its uploads are used up, so start afresh.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// A file dropped beside its target would replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
