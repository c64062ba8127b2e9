// Makes a part of the page like a newer copy of it, touching only what differs. Nodes that stay
// keep their focus, scroll position, typed text and open state, and a screen reader its place.

/** Returns whether it is done. What someone is using is left as it is, for a later try. */
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) return morphText(old, fresh);
  if (old.matches("[data-still]")) return true;
  if (old.matches("[data-follow]")) return follow(old, fresh);
  copyAttributes(old, fresh);
  return morphChildren(old, fresh);
}

const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);
const inUse = (node) => isSelected(node) || node.contains(document.querySelector(":focus-visible"));

/** What makes two nodes the same thing. A row with no id goes by its link. */
function identity(node) {
  const link = node.nodeName === "TR" ? node.querySelector("a")?.getAttribute("href") : "";
  return node.id || link || "";
}

const kind = (node) => `${node.nodeName} ${identity(node) || node.getAttribute?.("class")}`;

function morphText(old, fresh) {
  if (old.data === fresh.data) return true;
  if (isSelected(old)) return false;
  old.data = fresh.data;
  return true;
}

function copyAttributes(old, fresh) {
  const names = new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()]);
  names.delete("open");
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
}

/** Nodes are never moved, since that takes the focus from them. */
function morphChildren(parent, freshParent) {
  const wanted = new Set([...freshParent.children].map(identity).filter(Boolean));
  const left = [...parent.childNodes];
  const kept = [];
  let done = true;

  const drop = (node) => (inUse(node) ? kept.push(node) : node.remove());

  function twinOf(fresh) {
    for (const [place, old] of left.entries()) {
      if (kind(old) === kind(fresh)) return place;
      const looksFurther = identity(fresh) || (fresh.tagName && !wanted.has(identity(old)));
      if (!looksFurther) break;
    }
    return -1;
  }

  for (const fresh of freshParent.childNodes) {
    const place = twinOf(fresh);
    if (place >= 0) {
      left.splice(0, place).forEach(drop);
      done = morph(left.shift(), fresh) && done;
    } else if (!kept.some((old) => identity(old) && kind(old) === kind(fresh))) {
      const added = parent.insertBefore(document.importNode(fresh, true), left[0] ?? null);
      if (added.tagName) showEndsOfLogs(added);
    }
  }
  left.forEach(drop);
  return done && !kept.length;
}

/** A log in a box. It stays at its end, unless the reader has scrolled up or selected some. */
function follow(box, fresh) {
  const [log, text] = [box.firstElementChild, fresh.firstElementChild.textContent];
  const before = log.textContent;
  const isReading = box.scrollHeight - box.scrollTop - box.clientHeight > 4 || isSelected(log);
  if (text === before) return true;
  if (isReading) {
    const goesOn = text.startsWith(before);
    if (goesOn) log.append(text.slice(before.length));
    return goesOn;
  }
  log.textContent = text;
  box.scrollTop = box.scrollHeight;
  return true;
}

export function showEndsOfLogs(root) {
  for (const box of root.querySelectorAll("[data-follow]")) box.scrollTop = box.scrollHeight;
}
