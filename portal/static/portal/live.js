// Manners for the part of a page that htmx refreshes: it never changes under someone's hand.

let pressing = false;
let opened = [];

document.addEventListener("pointerdown", (event) => (pressing = event.button === 0));
for (const end of ["pointerup", "pointercancel"]) {
  document.addEventListener(end, () => (pressing = false));
}

const inUse = () =>
  pressing || !getSelection().isCollapsed || document.activeElement.matches("input[type=search]");

function showOffline(offline) {
  document.getElementById("offline").hidden = !offline;
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { status, responseURL } = detail.xhr;
  const signedOut = new URL(responseURL).pathname !== location.pathname;
  if (signedOut || status === 404) location.reload();
  if (signedOut || inUse()) detail.shouldSwap = false;
  showOffline(status >= 500);
  opened = [...document.querySelectorAll("#live details[open]")].map(({ id }) => id);
});

document.addEventListener("htmx:afterSwap", () => {
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(failure, () => showOffline(true));
}
