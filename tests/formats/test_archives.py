import gzip
import io
import random
import stat
import struct
import tarfile
import zipfile
import zlib

import pytest

from scheduler.errors import Refusal
from scheduler.formats import limits
from scheduler.formats.archives import Member, is_archive, list_members, read_members

NOISE = random.Random(0).randbytes(3000)


def zipped(files, mode=0o644, method=zipfile.ZIP_DEFLATED, extra=b""):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name)
            info.external_attr, info.extra = mode << 16, extra
            archive.writestr(info, content, method)
    return file.getvalue()


def tarred(files, mode=0o644, compression="", kind=tarfile.REGTYPE):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size, info.mode = len(content), mode
            info.type = tarfile.DIRTYPE if name.endswith("/") else kind
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


def unpack(content):
    return {m.name: data.read() for m, data in read_members(io.BytesIO(content), name="in")}


def refusal_of(content):
    with pytest.raises(Refusal) as caught:
        list_members(io.BytesIO(content), name="in")
    return caught.value.code, caught.value.values.get("name")


either_format = pytest.mark.parametrize("pack", [zipped, tarred])


def test_archives_are_known_by_suffix_in_any_case():
    assert all(map(is_archive, ["a.ZIP", "a.tar", "a.Tar.Gz", "a.tgz", "a.tar.bz2", "a.tar.xz"]))
    assert not any(map(is_archive, ["reads.fastq.gz", "a.xlsx", "zip"]))


@either_format
def test_files_come_out_under_plain_names_without_folders_or_litter(pack):
    litter = ["./", "d/", "__MACOSX/d/x", "d/.DS_Store", "d/._x", "Thumbs.db"]
    content = pack(dict.fromkeys(litter, b"") | {"./run 1.dat": b"1", "d\\Größe 数.txt": b"22"})

    assert unpack(content) == {"run 1.dat": b"1", "d/Größe 数.txt": b"22"}
    assert list_members(io.BytesIO(content), name="in") == [
        Member("run 1.dat", 1, False),
        Member("d/Größe 数.txt", 2, False),
    ]


@either_format
def test_executable_bit_survives(pack):
    assert list_members(io.BytesIO(pack({"run": b""}, 0o755)), name="in")[0].executable


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz"])
def test_compressed_tar_is_read(compression):
    files = {"a": NOISE, "zeros": bytes(2_000_000)}

    assert unpack(tarred(files, compression=compression)) == files


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_name_without_the_utf8_flag_survives(encoding):
    raw = "Größe".encode(encoding)

    assert list(unpack(zipped({"x" * len(raw): b""}).replace(b"x" * len(raw), raw))) == ["Größe"]


def test_unicode_name_beside_a_local_one_is_preferred():
    field = struct.pack("<BI", 1, zlib.crc32(b"___")) + "мир".encode()
    content = zipped({"___": b""}, extra=struct.pack("<2H", 0x7075, len(field)) + field)

    assert list(unpack(content)) == ["мир"]


@either_format
@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "C:\\x", "..\\x", "d/" * 32 + "x"])
def test_entry_that_climbs_out_or_lies_too_deep_is_refused_by_name(pack, name):
    assert refusal_of(pack({name: b""})) == ("bad_name", name.replace("\\", "/"))


@either_format
@pytest.mark.parametrize("names", [("a", "./a"), ("a", "a/b/c"), ("a/b/c", "a")])
def test_name_that_is_taken_twice_is_refused(pack, names):
    assert refusal_of(pack(dict.fromkeys(names, b""))) == ("duplicate_name", "a")


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: zipped({"x": b"y"}, stat.S_IFLNK), "archive_link"),
        (lambda: tarred({"x": b""}, kind=tarfile.SYMTYPE), "archive_link"),
        (lambda: tarred({"x": b""}, kind=tarfile.LNKTYPE), "archive_link"),
        (lambda: tarred({"x": b""}, kind=tarfile.CHRTYPE), "archive_special_file"),
        (lambda: zipped({"x": b""}, method=zipfile.ZIP_BZIP2), "archive_compression"),
    ],
)
def test_entry_that_is_not_a_plain_file_is_refused_by_name(make, code):
    assert refusal_of(make()) == (code, "x")


def test_encrypted_entry_is_refused_by_name():
    content = bytearray(zipped({"x": b"y"}))
    content[content.index(b"PK\1\2") + 8] |= 1

    assert refusal_of(content) == ("archive_encrypted", "x")


@either_format
def test_archive_with_no_files_is_refused(pack):
    assert refusal_of(pack({"d/": b""})) == ("empty_archive", "in")


@pytest.mark.parametrize(
    "damage",
    [
        lambda tar: tar[:700],
        lambda tar: tar[:1024],
        lambda tar: tar[:1024] + b"?" + tar[1025:],
        lambda tar: tar + tar,
        lambda tar: gzip.compress(tar)[:-8] + bytes(8),
        lambda tar: b"not an archive",
    ],
)
def test_damaged_tar_is_refused_rather_than_read_in_part(damage):
    assert refusal_of(damage(tarred({"a": b"1", "b": b"2"}))) == ("damaged_archive", "in")


@pytest.mark.parametrize("compression", ["zip", "gz", "bz2", "xz"])
def test_flipped_bit_never_yields_wrong_content(compression):
    files = {"a": NOISE[:100], "b": NOISE[100:200]}
    whole = zipped(files) if compression == "zip" else tarred(files, compression=compression)
    outcomes = []
    for place in range(len(whole)):
        content = bytearray(whole)
        content[place] ^= 1 << place % 8
        try:
            outcomes.append(unpack(content) == files)
        except Refusal:
            outcomes.append("refused")

    assert "refused" in outcomes
    assert all(outcomes)


@either_format
def test_too_many_entries_are_refused(pack, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_ENTRIES", 2)

    assert refusal_of(pack(dict.fromkeys("abc", b"")))[0] == "too_many_entries"


def test_bomb_is_refused_from_its_header():
    info = tarfile.TarInfo("x")
    info.size = 2 * 10**9

    assert refusal_of(gzip.compress(info.tobuf()))[0] == "archive_too_large"
