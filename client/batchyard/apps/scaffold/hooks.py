"""What runs on the server. If submitters list the jobs, delete this and app.toml's makes_jobs."""

from itertools import islice

from batchyard.hooks import Batch, Reject


def prepare_batch(batch: Batch) -> dict[str, int]:
    with batch.files["text"].open("rb") as text:
        while lines := list(islice(text, batch.params["lines"])):
            name = f"part-{len(batch.jobs) + 1}"
            (batch.workdir / name).write_bytes(b"".join(lines))
            batch.add_job(name, files={"part.txt": batch.workdir / name})
            batch.progress(text.tell() / batch.files["text"].stat().st_size, "splitting")
    if not batch.jobs:
        raise Reject("The text is empty.")
    return {"parts": len(batch.jobs)}
