// Chosen and dropped files, each as { name, file }, where the name is its path inside a folder.

const CLUTTER = /\/(\.DS_Store|Thumbs\.db|desktop\.ini|\.git|__pycache__)(\/|$)/;
const wanted = ({ name }) => !CLUTTER.test(name);

export function chosenIn(input) {
  return [...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file })).filter(wanted);
}

export async function droppedIn(transfer) {
  // The items are gone after the first await, so take them all now.
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const tops = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const found = await Promise.all(tops.map((top) => (top instanceof File ? { name: top.name, file: top } : walk(top))));
  return found.flat();
}

async function walk(entry) {
  const name = entry.fullPath.slice(1);
  if (!wanted({ name })) return [];
  if (entry.isFile) return [{ name, file: await new Promise((...settle) => entry.file(...settle)) }];

  const reader = entry.createReader();
  const found = [];
  // Each call gives a hundred entries at most.
  for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    found.push(await Promise.all(some.map(walk)));
  }
  return found.flat(2);
}
