"""Hooks can be tested without a server: run pytest in this folder."""

from pathlib import Path

from hooks import prepare_batch

from batchyard.hooks import Batch


def test_a_text_is_split_into_parts(tmp_path: Path) -> None:
    (tmp_path / "text.txt").write_text("one\ntwo\nthree\n")
    batch = Batch(params={"lines": 2}, files={"text": tmp_path / "text.txt"}, workdir=tmp_path)

    assert prepare_batch(batch) == {"parts": 2}
    assert batch.jobs[1].files["part.txt"].read_text() == "three\n"
