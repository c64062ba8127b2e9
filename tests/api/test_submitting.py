import json
import subprocess

import pytest

from scheduler.batches.models import Batch
from scheduler.batches.spec import NEWER_KEYS
from scheduler.submitters import accounts
from tests.api.calls import BATCHES, client_of, post_form, refusal, set_quota, sha256, used
from tests.factories import make_app

SCRIPT = ("files", "fit.py", b"print(1)\n")
APP = """
    name = "count"
    command = ["count", "{text}", "{size}"]
    [params.text]
    type = "file"
    [params.size]
    type = "integer"
    default = 1
"""


def commands(response, host):
    assert response.status_code == 201, response.json()
    return [" | ".join(job.command) for job in host.run_all()]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["command=echo 'a b' c"], ["echo | a b | c"]),
        (['command=[\n "echo", "a b"]'], ["echo | a b"]),
        (["command=echo", "command=a b"], ["echo | a b"]),
        (["command[]=echo", "command[]=a b"], ["echo | a b"]),
        (["command=[ -f a ]"], ["[ | -f | a | ]"]),
        (["command=e {a} {b}", "params=a=1=2", "param=b=$(id)"], ["e | 1=2 | $(id)"]),
        (["command=e {a} {b}", 'params={"a": 0.10}', "params.b=007"], ["e | 0.10 | 007"]),
        (["command=e {a} {b}", "params[a]=1", "b=2"], ["e | 1 | 2"]),
        (["command=e {a}", ("params", "p.json", b'{"a": 1}')], ["e | 1"]),
        (["command=e {data}", ("data", "d.csv", b"1")], ["e | d.csv"]),
        (["command=e {index}", "array=1-2", "cpus=2", "memory=2GB"], ["e | 1", "e | 2"]),
        (["command=e {a}", 'grid={"a": [1, 2]}'], ["e | 1", "e | 2"]),
        (["command=e {a}", 'jobs=[{"params": {"a": 1}}]'], ["e | 1"]),
        (["command=e {a}", ("jobs", "j.json", b'[{"params": {"a": 1}}]')], ["e | 1"]),
        (["command=e {input}", ("each", "a", b"1"), ("each[]", "b", b"2")], ["e | a", "e | b"]),
        (["command=e {input}", ("each", "a.zip", b"1"), "unpack=false"], ["e | a.zip"]),
        (["command=e {a}", ("table", "t.csv", b"a\n\xe9\n"), "encoding=latin1"], ["e | é"]),
        ([("batch", "b.json", b'{"command": ["e", "{a}"]}'), "param=a=1"], ["e | 1"]),
    ],
)
def test_the_spellings_of_a_form_are_understood(api, host, parts, expected):
    assert commands(post_form(api, *parts), host) == expected


@pytest.mark.parametrize(
    "parts",
    [
        [("text", "a.txt", b"1"), "size=5"],
        [("params.text", "a.txt", b"1"), "params=size=5"],
        [("files", "a.txt", b"1"), "text=a.txt", "size=5"],
    ],
)
def test_an_apps_parameters_can_be_fields_of_their_own(api, host, tmp_path, parts):
    make_app(tmp_path, APP)

    assert commands(post_form(api, "app=count", *parts), host) == ["count | a.txt | 5"]


@pytest.mark.parametrize(
    "parts",
    [
        ["command=true", SCRIPT, ("file", "b", b""), "outputs=x", "output=y"],
        ['batch={"command": ["true"]}', SCRIPT, ("files[]", "b", b""), 'outputs=["x", "y"]'],
    ],
)
def test_no_file_or_output_is_dropped_whatever_it_is_called(api, parts):
    post_form(api, *parts)

    recipe = Batch.objects.get().plan.recipe
    assert ([file.name for file in recipe.files], recipe.outputs) == (["fit.py", "b"], ["x", "y"])


@pytest.mark.parametrize(
    ("parts", "code", "words"),
    [
        (["command=true", ("tabel", "t.csv", b"a\n1\n")], "unknown_key", "“table”"),
        (["command=true", "ouputs=a"], "unknown_key", "“outputs”"),
        (["command=true", ("content", "a", b"1")], "unknown_key", "“content”"),
        (["command=true", "files=fit.py"], "invalid", "after an @"),
        (["command=true", "table=runs.csv"], "invalid", "after an @"),
        (["command=true", ("name", "a", b"1")], "invalid", "takes text"),
        (["command=true", "array=1-2", "array=3-4"], "invalid", "given twice"),
        (['batch={"command": ["a"]}', "command=b"], "invalid", "given twice"),
        (["command=true", "params=alpha"], "invalid", "NAME=VALUE"),
        (["command=true", "grid=a=1,2"], "parse_error", "grid"),
        (["app=nope", "size=1"], "unknown_app", "nope"),
        (["command=echo {alpha}"], "unknown_placeholder", "alpha"),
    ],
)
def test_a_slip_in_a_form_is_named(api, submitter, parts, code, words):
    response = post_form(api, *parts)

    assert refusal(response) == (400, code)
    assert words in response.json()["detail"]
    assert (Batch.objects.count(), used(submitter)) == (0, 0)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", '{"command": ["e", 0.10]}'),
        ("Application/JSON; charset=utf-8", '\ufeff{"command": "e 0.10"}'),
        ("application/x-www-form-urlencoded", '{"command": "e 0.10"}'),
        ("application/x-www-form-urlencoded", "command=e+0.10"),
    ],
)
def test_a_body_needs_no_multipart(api, host, kind, body):
    assert commands(api.generic("POST", BATCHES, body, kind), host) == ["e | 0.10"]


def test_parts_named_by_hash_keep_inner_paths_and_run_bits(api, submitter):
    file = {"name": "bin/run", "sha256": sha256(b"#!"), "executable": True}
    body = json.dumps({"command": ["bin/run"], "files": [file]})

    post_form(api, f"batch={body}", ("content", "x", b"#!"), ("content", "y", b"unused"))

    [stored] = Batch.objects.get().plan.recipe.files
    assert (stored.name, stored.executable, used(submitter)) == ("bin/run", True, 2)


def test_a_request_sent_again_with_its_key_gets_the_first_batch(api, outsider):
    def send(client):
        return post_form(client, "command=true", SCRIPT, headers={"Idempotency-Key": "k"})

    first, again, theirs = send(api), send(api), send(client_of(outsider))

    assert first.json()["id"] == again.json()["id"] != theirs.json()["id"]
    assert api.get(again["Location"]).json()["id"] == first.json()["id"]


def test_a_preview_shows_jobs_commands_and_cost_and_stores_nothing(api, submitter):
    set_quota(submitter, 1000)
    parts = ["command=e {a}", SCRIPT, ("table", "t.csv", b"a\n1\n2\n")]

    preview = post_form(api, *parts, url=f"{BATCHES}preview/").json()

    assert (preview["jobs"], preview["room_bytes"]) == (2, 1000)
    assert preview["commands"][1] == {"name": "2", "command": ["e", "2"]}
    assert (Batch.objects.count(), used(submitter)) == (0, 0)
    post_form(api, *parts)
    assert used(submitter) == preview["charged_bytes"]


def test_real_curl_submits(live_server, submitter, host, tmp_path):
    (tmp_path / 'Größe "1".txt').write_text("data")
    (tmp_path / "runs.csv").write_text("alpha\n007\n")
    token = accounts.issue_token(submitter, "tests")
    fields = ["command=echo {alpha}", 'files=@Größe "1".txt', "table=@runs.csv"]
    command = ["curl", "-fsS", "--noproxy", "*", "-H", f"Authorization: Bearer {token}"]

    subprocess.run(
        [*command, *(f"-F{field}" for field in fields), live_server.url + BATCHES],
        cwd=tmp_path,
        check=True,
    )

    assert [job.command for job in host.run_all()] == [["echo", "007"]]
    assert [file.name for file in Batch.objects.get().plan.recipe.files] == ['Größe "1".txt']


def test_numbers_come_back_as_numbers_unless_that_would_respell_them(api, host):
    typed = ["0.1", "1", "1.0", "1e-07", "0.10", "1e3", "1e+16", "-0.0", "1e999"]
    body = '{"command": ["echo", "{a}"], "grid": {"a": [' + ",".join(typed) + "]}}"

    response = api.post(BATCHES, body, content_type="application/json")

    assert commands(response, host) == [f"echo | {text}" for text in typed]
    jobs = api.get(f"{BATCHES}{response.json()['id']}/jobs/").json()["results"]
    assert [job["params"]["a"] for job in jobs] == [0.1, 1, 1.0, 1e-07, *typed[4:]]


@pytest.mark.parametrize("name", ["dataset", *NEWER_KEYS])
def test_a_forms_field_stays_a_parameter_though_a_newer_key_has_its_name(api, name):
    reply = api.post("/api/v1/batches/preview/", {"command": f"fit {{{name}}}", name: "mnist"})

    assert reply.json()["commands"] == [{"name": "1", "command": ["fit", "mnist"]}]
