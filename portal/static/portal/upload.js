// One file's resumable upload, by tus 1.0. It outlasts a cut, and a reload of the page.

import { send } from "./http.js";

const CHUNK_BYTES = 16 * 1024 * 1024;
const STALLED_MS = 60_000;
const LONGEST_WAIT_MS = 15_000;
const AT_ONCE = 3;
const TUS = { "Tus-Resumable": "1.0.0" };

const lanes = Array.from({ length: AT_ONCE }, () => Promise.resolve());
let started = 0;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const base64 = (text) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));

/** Local storage can be full or switched off, which only loses resuming after a reload. */
function storage(method, ...args) {
  try {
    return localStorage[method](...args);
  } catch {
    return null;
  }
}

function detailOf(answer) {
  try {
    return JSON.parse(answer.responseText).detail;
  } catch {
    return "";
  }
}

export class Upload {
  /** "sending", "retrying", "done", or the reason for giving up: "refused" or "unreadable". */
  state = "sending";
  sent = 0;
  refusal = "";
  #offset = null;
  #stop = new AbortController();

  constructor(file, name, { endpoint, scope, onChange }) {
    Object.assign(this, { file, name, endpoint, onChange });
    this.key = JSON.stringify(["upload", scope, name, file.size, file.lastModified]);
    this.url = storage("getItem", this.key);
    const lane = started++ % AT_ONCE;
    this.ended = lanes[lane] = lanes[lane].then(() => this.#run());
  }

  get failed() {
    return this.state === "refused" || this.state === "unreadable";
  }

  /** Call once a batch has taken the file up. */
  forget() {
    storage("removeItem", this.key);
  }

  /** Stop, and give the quota back. */
  async cancel() {
    this.#stop.abort();
    this.forget();
    await this.ended;
    if (this.url) await send("DELETE", this.url, { headers: TUS });
  }

  async #run() {
    let wait = 500;
    while (!this.#stop.signal.aborted && this.state !== "done" && !this.failed) {
      const answer = await this.#step();
      if (answer.status >= 200 && answer.status < 300) {
        this.#advance(answer);
        wait = 500;
      } else if (await this.#mayRetry(answer)) {
        await sleep(wait);
        wait = Math.min(wait * 2, LONGEST_WAIT_MS);
      }
    }
  }

  #step() {
    if (!this.url) {
      const metadata = `filename ${base64(this.name)}`;
      const headers = { ...TUS, "Upload-Length": this.file.size, "Upload-Metadata": metadata };
      return send("POST", this.endpoint, { headers });
    }
    return this.#offset === null ? send("HEAD", this.url, { headers: TUS }) : this.#sendChunk();
  }

  async #sendChunk() {
    const start = this.#offset;
    const stalled = new AbortController();
    let watchdog = setTimeout(() => stalled.abort(), STALLED_MS);
    const answer = await send("PATCH", this.url, {
      headers: { ...TUS, "Upload-Offset": start, "Content-Type": "application/offset+octet-stream" },
      body: this.file.slice(start, start + CHUNK_BYTES),
      signal: AbortSignal.any([this.#stop.signal, stalled.signal]),
      onProgress: (loaded) => {
        clearTimeout(watchdog);
        // After the last byte, the server may need minutes to checksum a large file.
        if (start + loaded < this.file.size) watchdog = setTimeout(() => stalled.abort(), STALLED_MS);
        this.#show("sending", start + loaded);
      },
    });
    clearTimeout(watchdog);
    return answer;
  }

  #advance(answer) {
    if (!this.url) {
      // Behind a proxy the server may not know its own address, but the path is right.
      this.url = new URL(answer.getResponseHeader("Location"), location.href).pathname;
      if (!this.#stop.signal.aborted) storage("setItem", this.key, this.url);
    }
    this.#offset = Number(answer.getResponseHeader("Upload-Offset"));
    this.#show(this.#offset === this.file.size ? "done" : "sending", this.#offset);
  }

  async #mayRetry(answer) {
    const { status } = answer;
    this.#offset = null;
    if (this.#stop.signal.aborted) return false;
    if (status === 404 && this.url) {
      this.url = null; // It has expired, or was deleted: start again.
    } else if (status === 507 || (status >= 400 && status < 500 && ![408, 409, 429].includes(status))) {
      this.refusal = detailOf(answer);
      this.#show("refused");
    } else {
      this.#show((await this.#isReadable()) ? "retrying" : "unreadable");
    }
    return this.state === "retrying";
  }

  /** A file that was changed or moved since it was chosen fails just as a cut does. */
  #isReadable() {
    return this.file.slice(0, 1).arrayBuffer().then(Boolean, () => false);
  }

  #show(state, sent = this.sent) {
    const changed = state !== this.state;
    Object.assign(this, { state, sent });
    this.onChange(changed);
  }
}
