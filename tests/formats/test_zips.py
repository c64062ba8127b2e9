import io
import zipfile
import zlib
from datetime import UTC, datetime

import pytest

from scheduler.formats.archives import Member, list_members, read_members
from scheduler.formats.zips import Entry, ZipStream

NOON = datetime(2025, 3, 1, 12, 30, 10, tzinfo=UTC)


def entry(name, content, executable=False):
    return Entry(
        name, len(content), zlib.crc32(content), executable, lambda at: iter([content[at:]])
    )


def stream_of(*entries):
    return ZipStream(lambda: entries, modified=NOON)


ENTRIES = (entry("run 1/Größe.txt", b"12345"), entry("empty", b""), entry("run", b"#!", True))


def test_zip_has_the_names_content_modes_and_size_promised():
    stream = stream_of(*ENTRIES)

    [content] = stream.chunks()

    archive = zipfile.ZipFile(io.BytesIO(content))
    assert len(content) == stream.size()
    assert [(i.filename, archive.read(i), i.external_attr >> 16) for i in archive.infolist()] == [
        ("run 1/Größe.txt", b"12345", 0o100644),
        ("empty", b"", 0o100644),
        ("run", b"#!", 0o100755),
    ]
    assert archive.getinfo("run").date_time == (2025, 3, 1, 12, 30, 10)


def test_zip_of_nothing_is_valid():
    assert zipfile.ZipFile(io.BytesIO(b"".join(stream_of().chunks()))).namelist() == []


def test_download_resumes_from_any_byte():
    stream = stream_of(*ENTRIES)
    whole = b"".join(stream.chunks())

    for start in range(len(whole) + 2):
        assert b"".join(stream.chunks(start)) == whole[start:]


def test_content_before_the_start_is_not_read():
    offsets = []

    def read(offset):
        offsets.append(offset)
        yield bytes(1000 - offset)

    stream = stream_of(Entry("a", 1000, 0, False, read), Entry("b", 1000, 0, False, read))
    list(stream.chunks(31 + 1000 + 31 + 400))

    assert offsets == [400]


def test_zip_is_valid_while_the_batch_gains_results():
    listings = iter([ENTRIES[:1], ENTRIES])

    content = b"".join(ZipStream(lambda: next(listings), modified=NOON).chunks())

    assert zipfile.ZipFile(io.BytesIO(content)).namelist() == ["run 1/Größe.txt"]


@pytest.mark.parametrize("size", [2, 4])
def test_content_of_the_wrong_size_breaks_the_download(size):
    with pytest.raises(OSError, match="3 bytes"):
        list(stream_of(Entry("a", size, 0, False, lambda at: iter([b"abc"]))).chunks())


def test_more_than_65535_entries_go_out_and_come_back_in():
    files = {f"job-{number}/out": b"%d" % number for number in range(66_000)}
    stream = ZipStream(lambda: (entry(*item) for item in files.items()), modified=NOON)

    file = io.BytesIO(b"".join(stream.chunks()))

    assert {m.name: data.read() for m, data in read_members(file, name="out.zip")} == files


def test_entries_past_4_gb_go_out_and_come_back_in(tmp_path):
    size = 5 * 2**30
    big = Entry("big", size, 0, False, lambda at: iter([bytes(min(2**20, size - at))]))
    stream = stream_of(big, entry("after", b"end"))
    with (tmp_path / "sparse.zip").open("w+b") as file:
        file.write(next(stream.chunks()))
        file.seek(size)
        file.writelines(stream.chunks(size))

        assert file.tell() == stream.size()
        assert zipfile.ZipFile(file).read("after") == b"end"
        assert list_members(file, name="z") == [
            Member("big", size, False),
            Member("after", 3, False),
        ]
