// Opens a chosen pipeline.toml in the form's text, where it can be edited.

const MAX_BYTES = 500_000;

const { pipeline: text, pipeline_file: chooser } = document.getElementById("batch").elements;

// A file that is too big, or not UTF-8, stays chosen. The server then says what is wrong with it.
async function open([file]) {
  if (!file || file.size > MAX_BYTES) return;
  try {
    text.value = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    return;
  }
  text.dispatchEvent(new Event("input", { bubbles: true }));
}

chooser.addEventListener("change", () => open(chooser.files));
text.addEventListener("input", () => (chooser.value = ""));
text.addEventListener("drop", ({ dataTransfer }) => {
  if (!dataTransfer.files.length) return;
  chooser.files = dataTransfer.files;
  chooser.dispatchEvent(new Event("change", { bubbles: true }));
  chooser.dispatchEvent(new Event("input", { bubbles: true }));
});
