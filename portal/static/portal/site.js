// What every page may use. Each works without it.

import "./live.js";

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const text = target.parentElement.querySelector("pre");
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text.textContent);
  } else {
    // A site on plain HTTP has no clipboard API.
    getSelection().selectAllChildren(text);
    document.execCommand("copy");
  }
  target.textContent = target.dataset.copied;
});

// Forget the POST, so that a reload does not issue a second token.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);

// Times are in this zone, unless the account names one.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `time_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
