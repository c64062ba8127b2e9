// Manners for the part of a page that htmx refreshes: it never changes under someone's hand.

import { morph, showEndsOfLogs } from "./morph.js";

let pressing = false;
let scrolledAt = -Infinity;
let again;

showEndsOfLogs(document);

document.addEventListener("pointerdown", (event) => (pressing = event.button === 0));
for (const end of ["pointerup", "pointercancel"]) {
  document.addEventListener(end, () => (pressing = false));
}

document.addEventListener("scroll", () => (scrolledAt = performance.now()), { capture: true });

const isMoving = () => pressing || performance.now() - scrolledAt < 200;
const isSwitchedOff = () => document.getElementById("live-switch")?.checked === false;

function showOffline(offline) {
  document.getElementById("offline").hidden = !offline;
}

/** What grows above the field being typed in does not push it down the screen. */
function holdingFocusStill(change) {
  const focused = document.querySelector("#live :focus-visible");
  const top = () => focused.getBoundingClientRect().top;
  const before = focused && top();
  const result = change();
  if (focused?.isConnected && before > 0 && before < innerHeight) scrollBy(0, top() - before);
  return result;
}

/** What cannot change now is tried again, since this answer may be the last. */
function show(page) {
  clearTimeout(again);
  if (isSwitchedOff()) return;
  const update = (id) => {
    const [old, fresh] = [document, page].map((root) => root.getElementById(id));
    return !(old && fresh) || morph(old, fresh);
  };
  const isDone = !isMoving() && holdingFocusStill(() => ["unread", "live"].every(update));
  if (!isDone) again = setTimeout(show, 500, page);
  document.title = page.title;
  htmx.process(document.getElementById("live")); // Its pace may have changed.
}

function onLive(type, listener) {
  document.addEventListener(type, (event) => event.detail.elt.id === "live" && listener(event));
}

onLive("htmx:beforeRequest", (event) => {
  const hasEnded = !event.detail.elt.hasAttribute("hx-trigger");
  if (hasEnded || document.hidden || isSwitchedOff()) event.preventDefault();
});

onLive("htmx:afterRequest", ({ detail: { xhr } }) => {
  showOffline(!xhr.status || xhr.status >= 500);
  if (!xhr.status) return;
  const signedOut = new URL(xhr.responseURL).pathname !== location.pathname;
  if (signedOut || xhr.status === 404) location.reload();
  else if (xhr.status === 200) show(new DOMParser().parseFromString(xhr.response, "text/html"));
});
