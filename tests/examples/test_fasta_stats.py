import gzip

import pytest

from batchyard.hooks import Batch, Package, Reject, Result
from portal import examples
from portal.examples import synthetic

FOLDER = examples.FASTA_STATS
FASTA = (
    b">a first\nGGGC\nAT\n\n; a comment\n>b\nacgu\nNNNN\n>gapped\nAA--A.T\n>unknown\nNN\n>empty\n"
)
TABLE = [
    ["id", "length", "gc_percent", "gc_skew", "unknown", "longest_run"],
    ["a", "6", "66.67", "0.5000", "0", "3"],
    ["b", "8", "50.00", "0.0000", "4", "1"],
    ["gapped", "4", "0.00", "", "0", "3"],
    ["unknown", "2", "", "", "2", "0"],
    ["empty", "0", "", "", "0", "0"],
]


@pytest.fixture
def batch_of(tmp_path):
    def make(content, per_job=2):
        (tmp_path / "upload").write_bytes(content)
        return Batch({"per_job": per_job}, {"fasta": tmp_path / "upload"}, tmp_path)

    return make


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(FASTA, id="plain"),
        pytest.param(gzip.compress(FASTA), id="gzip"),
        pytest.param(gzip.compress(FASTA[:9]) + gzip.compress(FASTA[9:]), id="gzip in blocks"),
        pytest.param(b"\xef\xbb\xbf" + FASTA.replace(b"\n", b"\r\n"), id="BOM and CRLF"),
        pytest.param(FASTA.replace(b"\n", b"\r").rstrip(), id="CR and no last line end"),
    ],
)
def test_split_jobs_merge_into_one_table_of_the_right_numbers(example, batch_of, tmp_path, content):
    batch = batch_of(content)

    reply = example.hooks.prepare_batch(batch)
    results = [Result(job.name, files=example.run(job)) for job in batch.jobs]
    example.hooks.prepare_outputs(package := Package(results, workdir=tmp_path))

    assert reply == {"sequences": 5, "bases": 20, "jobs": 3}
    lines = package.added["stats.tsv"].read_text().splitlines()
    assert [line.split("\t") for line in lines] == TABLE
    assert all(result.placements == {"stats.tsv": None} for result in results)


def test_progress_rises_to_the_end(example, batch_of):
    batch, told = batch_of(synthetic.fasta(100).encode(), per_job=10), []
    batch.on_progress = lambda fraction, message: told.append(fraction)

    example.hooks.prepare_batch(batch)

    assert told == sorted(told)
    assert (len(told), told[-1]) == (10, 1)
    assert told[0] < 0.5


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "no sequences"),
        (b">only a header\n", "no sequences"),
        (b"\nalpha,beta\n1,2\n", "not a FASTA file: line 2"),
        (b"@read\nACGT\n+\nIIII\n", "not a FASTA file: line 1"),
        (b"\x89PNG\r\n\x1a\n\xff", "not a FASTA file"),
        (b">protein\nACGT\nMEEPQ\n", "Line 3 has 'E'"),
        (gzip.compress(FASTA)[:-12], "damaged or cut short"),
    ],
    ids=["empty", "header", "csv", "fastq", "picture", "protein", "cut gzip"],
)
def test_what_is_not_fasta_is_rejected_with_the_cause(example, batch_of, content, reason):
    with pytest.raises(Reject, match=reason):
        example.hooks.prepare_batch(batch_of(content))


def test_synthetic_dna_is_the_same_every_time_and_says_what_it_is():
    assert synthetic.fasta(3) == synthetic.fasta(3) != synthetic.fasta(3, seed=1)
    assert synthetic.fasta(3).count(">synthetic-") == 3
