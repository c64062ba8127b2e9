// Forget the POST, so that a reload does not issue the links again.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);

// A site on plain HTTP has no clipboard API. There, a click on the link selects it.
const button = document.getElementById("copy");
if (button && navigator.clipboard) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById("link").textContent);
    button.textContent = button.dataset.copied;
  });
}
