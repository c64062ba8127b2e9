"""A batch is repeated by another account, from its export and a heap of nameless input files."""

import hashlib
import json
from pathlib import Path

FILES = {
    "bin/mix.sh": '#!/bin/sh\nmkdir -p out; cat lib/salt "$1" > "out/$2.txt"; echo "$@"\n',
    "lib/salt": "salt\n",
    "samples/a.txt": "first\n",
    "samples/b.txt": "second\n",
}
BATCH = """
command = ["bin/mix.sh", "{input}", "{dose}", "{label}"]
files = ["bin", "lib"]
each = "samples/*.txt"
outputs = "out/{dose}.txt"
memory = "200MB"
params = { label = "größe {1}" }
grid = { dose = [0.10, 2] }
"""


def repeat(client, record, contents):
    def sent(files):
        return [
            {"name": f["name"], "executable": f["executable"], "content": contents[f["sha256"]]}
            for f in files
        ]

    jobs = [
        {"name": job["name"], "params": job["params"], "files": sent(job["inputs"])}
        for job in record["jobs"]
    ]
    keys = {key: record[key] for key in ("command", "outputs")} | record["needs"]
    return client.submit(jobs=jobs, files=sent(record["files"]), **keys)


def test_the_export_and_the_inputs_are_enough_to_repeat_a_batch(live, cli):
    for name, text in (FILES | {"batch.toml": BATCH}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("bin/mix.sh").chmod(0o755)
    cli("submit", "batch.toml", "--wait")
    record = json.loads(cli("provenance", "last").stdout)
    cli("delete", "last", "--yes")
    contents = {hashlib.sha256(text.encode()).hexdigest(): text for text in FILES.values()}

    with live.client(live.add_user("referee", "--scripts")) as client:
        again = repeat(client, record, contents).wait(60).provenance()

    assert len({job["stdout_sha256"] for job in record["jobs"] if job["outputs"]}) == 4
    assert [job | {"host": ""} for job in again["jobs"]] == [
        job | {"host": ""} for job in record["jobs"]
    ]
    assert (again["files"], again["needs"]) == (record["files"], record["needs"])
