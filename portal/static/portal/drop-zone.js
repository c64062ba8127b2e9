// A field for files. Big ones are uploaded at once; small ones wait, to ride in the form.
// portal/forms/files.py reads what this writes.

import { chosenIn, droppedIn } from "./folders.js";
import { Upload } from "./upload.js";

const ALWAYS_RIDES_BYTES = 16_000;
const MAY_RIDE_BYTES = 1_000_000;
const RIDING_BUDGET_BYTES = 32_000_000;
const PREVIEW_FILES = 20;
const MAX_ROWS = 8;

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const sizeOf = (items) => sum(items, ({ file }) => file.size);
const inLocale = (number, options) => number.toLocaleString(document.documentElement.lang, options);

function formatSize(size) {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 4);
  const unit = `${["", "kilo", "mega", "giga", "tera"][power]}byte`;
  const unitDisplay = power ? "short" : "long";
  return inLocale(size / 1000 ** power, { style: "unit", unit, unitDisplay, maximumSignificantDigits: 3 });
}

export class DropZone {
  #items = new Map();
  #rows = [];

  constructor(element, form, onChange) {
    Object.assign(this, { element, form, onChange, field: element.dataset.files });
    const [files, folder] = element.querySelectorAll("input[type=file]");
    this.multiple = files.multiple;
    files.removeAttribute("name");
    this.#watchInput(files, "files");
    if (folder) this.#watchInput(folder, "folder");
    this.#watchDrops(element.querySelector(".drop"));
  }

  /** False for the files of a source of jobs that is not the chosen one. */
  get inUse() {
    const source = this.element.closest("[data-source]")?.dataset.source;
    return !source || source === this.form.elements.source.value;
  }

  get uploads() {
    return [...this.#items.values()].flatMap(({ upload }) => upload ?? []);
  }

  /** A preview is sent at every pause in typing, so it only describes a long list of files. */
  appendTo(data, { preview }) {
    const describe = preview && this.#items.size > PREVIEW_FILES;
    for (const { name, file, upload } of this.#items.values()) {
      if (upload || describe) {
        // An upload that has begun holds its quota already, and must not be counted twice.
        const size = upload?.url ? 0 : file.size;
        const known = { name, size, upload: upload?.state === "done" ? upload.url : "" };
        data.append(`${this.field}-known`, JSON.stringify(known));
      } else {
        data.append(this.field, file, "file");
        data.append(`${this.field}-path`, name);
      }
    }
  }

  #watchInput(input, kind) {
    const take = () => {
      this.#add(chosenIn(input));
      input.value = "";
    };
    this.element.querySelector(`[data-choose=${kind}]`).addEventListener("click", () => input.click());
    input.addEventListener("change", take);
    if (input.files.length) queueMicrotask(take); // Chosen before this script had loaded.
  }

  #watchDrops(target) {
    for (const type of ["dragover", "dragleave", "drop"]) {
      target.addEventListener(type, (event) => {
        event.preventDefault();
        target.classList.toggle("is-over", type === "dragover");
      });
    }
    target.addEventListener("drop", async (event) => this.#add(await droppedIn(event.dataTransfer)));
  }

  #add(found) {
    if (!found.length) return;
    if (!this.multiple) found = found.slice(0, 1);
    found = found.filter((item) => !this.#isOnItsWay(item));
    const names = new Set(found.map(({ name }) => name));
    const replaced = ({ name }) => (this.multiple ? names.has(name) : names.size);
    this.#discard([...this.#items.values()].filter(replaced));

    let riding = sizeOf([...this.#items.values()].filter(({ upload }) => !upload));
    for (const item of found.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))) {
      const limit = riding < RIDING_BUDGET_BYTES ? MAY_RIDE_BYTES : ALWAYS_RIDES_BYTES;
      if (item.file.size < limit) riding += item.file.size;
      else item.upload = this.#upload(item);
      this.#items.set(item.name, item);
    }
    this.#changed();
  }

  /** Choosing a file again keeps what has been sent of it, and restarts an upload that gave up. */
  #isOnItsWay(item) {
    const earlier = this.#items.get(item.name);
    const same = ["size", "lastModified"].every((key) => earlier?.file[key] === item.file[key]);
    if (!same || !earlier.upload) return false;
    if (earlier.upload.failed) earlier.upload = this.#upload(item);
    return true;
  }

  #upload({ file, name }) {
    return new Upload(file, name, {
      endpoint: this.form.dataset.uploads,
      scope: [this.form.dataset.account, this.field],
      onChange: (stateChanged) => {
        for (const row of this.#rows) this.#showProgress(row);
        if (stateChanged) this.onChange();
      },
    });
  }

  #discard(items) {
    for (const { name, upload } of items) {
      this.#items.delete(name);
      upload?.cancel().then(this.onChange);
    }
  }

  #changed() {
    this.#rows = this.#groups().map(([label, items]) => this.#row(label, items));
    this.element.querySelector(".chosen").replaceChildren(...this.#rows.map(({ node }) => node));
    this.onChange();
  }

  /** A row for each file or top folder, and one for all that would make the list too long. */
  #groups() {
    const groups = new Map();
    for (const item of this.#items.values()) {
      let label = item.name.replace(/\/.*/s, "/");
      if (!groups.has(label) && groups.size >= MAX_ROWS) label = this.form.dataset.textOthers;
      if (!groups.has(label)) groups.set(label, []);
      groups.get(label).push(item);
    }
    return [...groups];
  }

  #row(label, items) {
    const node = document.getElementById("chosen-row").content.firstElementChild.cloneNode(true);
    const part = (name) => node.querySelector(`[data-part=${name}]`);
    const count = this.form.dataset.textCount.replace("{count}", inLocale(items.length));
    const size = formatSize(sizeOf(items));
    part("name").textContent = label;
    part("size").textContent = label === items[0].name ? size : `${count} · ${size}`;
    part("remove").title = label;
    part("remove").addEventListener("click", () => {
      this.#discard(items);
      this.#changed();
    });
    const row = { node, part, uploads: items.flatMap(({ upload }) => upload ?? []) };
    this.#showProgress(row);
    return row;
  }

  #showProgress({ part, uploads }) {
    const { textRetrying, textRefused, textUnreadable } = this.form.dataset;
    const notes = { retrying: textRetrying, refused: textRefused, unreadable: textUnreadable };
    const troubled = uploads.find(({ failed }) => failed) ?? uploads.find(({ state }) => state in notes);
    Object.assign(part("progress"), {
      max: sizeOf(uploads) || 1,
      value: sum(uploads, ({ sent }) => sent),
      hidden: uploads.every(({ state, failed }) => failed || state === "done"),
    });
    Object.assign(part("note"), {
      textContent: troubled ? troubled.refusal || notes[troubled.state] : "",
      hidden: !troubled,
    });
    part("note").classList.toggle("text-danger", Boolean(troubled?.failed));
  }
}
