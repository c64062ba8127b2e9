import json
import tomllib

import pytest

from batchyard import stages as limits
from batchyard import wire
from scheduler.batches import control, jobs, written
from scheduler.batches.models import Batch
from scheduler.pipelines.graph import Edge, Graph, Stage
from tests.api.calls import BATCHES, download, post_form, refusal, url_of
from tests.factories import FakeHost, make_app

FILE = """\
name = "motion"
files = ["stages.py"]
save_every = "2m"
memory = "1GB"

[params]
level = 0.10

[stages.record]
command = ["python3", "stages.py", "{stage}"]
outputs = ["./hits-{level}.csv"]
beside = "filter"

[stages.read]
command = "python3 stages.py read 'a b'"
items = "sized"
live = true
deal = true

[stages.filter]
command = ["python3", "stages.py", "--level", "{level}"]
items = 921600
work = "5ms"
cpus = 2
time_limit = "1h"
require = "host.cpus > 1"

[[edges]]
from = "read"
to = "filter"
size = "300kB"

[[edges]]
from = "filter"
to = "record"
from_pipe = "hits"
to_pipe = "left"
"""
GRAPH = Graph(
    [
        Stage(
            "read",
            ["python3", "stages.py", "read", "a b"],
            framing=wire.Framing.SIZED,
            deals=True,
            live=True,
        ),
        Stage(
            "filter",
            ["python3", "stages.py", "--level", "{level}"],
            needs={"cpus": 2, "time_limit_seconds": 3600},
            requirement="host.cpus > 1",
            work=0.005,
            framing=wire.Framing.FIXED,
            item_bytes=921600,
        ),
        Stage(
            "record", ["python3", "stages.py", "{stage}"], ["hits-{level}.csv"], beside=["filter"]
        ),
    ],
    [Edge(0, 1, size=300_000), Edge(1, 2, "hits", "left")],
    save_every=120,
)
SCRIPT = ("files", "stages.py", b"print()")


def keys(edges="ab", **changes):
    """``"ab bc"`` is a → b → c. A keyword that names a stage changes that stage."""
    pairs = edges.split() if isinstance(edges, str) else []
    names = dict.fromkeys("".join(pairs) or "ab")
    stages = {name: {"command": "cat"} | changes.pop(name, {}) for name in names}
    return {"stages": stages, "edges": [list(pair) for pair in pairs] or edges} | changes


def edge(ends, **more):
    return {"from": ends[0], "to": ends[1]} | more


def three(*edges, **changes):
    return keys("ab bc", **changes) | {"edges": list(edges)}


def graph_of(response):
    assert response.status_code == 201, response.json()
    return Batch.objects.get(pk=response.json()["id"]).plan.recipe.graph


@pytest.fixture
def post(api):
    return lambda data, route="": api.post(BATCHES + route, data, format="json")


@pytest.fixture
def motion(api):
    response = post_form(api, ("batch", "pipeline.toml", FILE.encode()), SCRIPT)
    assert graph_of(response) == GRAPH
    return Batch.objects.get()


def test_one_curl_makes_a_job_of_each_stage_in_the_order_of_the_flow(motion):
    made = jobs.page(motion)

    assert [(job.name, " ".join(jobs.command_of(job))) for job in made] == [
        ("read", "python3 stages.py read a b"),
        ("filter", "python3 stages.py --level 0.10"),
        ("record", "python3 stages.py record"),
    ]
    assert [(job.terms.cpus, job.terms.memory_bytes) for job in made] == [
        (cpus, 10**9) for cpus in (1, 2, 1)
    ]
    assert [motion.plan.recipe.outputs_of(job.params) for job in made] == [
        [],
        [],
        ["hits-0.10.csv"],
    ]


def test_json_and_form_fields_give_the_same_graph(api, post):
    given = tomllib.loads(FILE) | {"files": [{"name": "stages.py", "content": ""}]}
    fields = [f"{key}={json.dumps(given[key])}" for key in ("stages", "edges")]

    assert graph_of(post(given)) == GRAPH
    assert graph_of(post_form(api, *fields, "save_every=2m", "param=level=1", SCRIPT)) == GRAPH


def test_a_file_with_other_line_ends_and_a_mark_gives_the_same_graph(api):
    for line_end in ("\r\n", "\r"):
        saved = FILE.replace("\n", line_end).encode("utf-8-sig")

        assert graph_of(post_form(api, ("batch", "PIPELINE.TOML", saved), SCRIPT)) == GRAPH


def test_the_file_may_name_those_sent_with_it_as_the_client_would_find_them(api):
    named = ["./a[1].py", "lib/", ".", "*.py", "**/a*.py", "lib/**/*.txt", "../else/t.csv"]
    source = f'files = {json.dumps(named)}\ncommand = "echo {{x}}"\ntable = "t.csv"'.encode()
    parts = [("files", name, b"") for name in ("a[1].py", "lib/x.txt")]

    response = post_form(api, ("batch", "b.toml", source), ("table", "t.csv", b"x\n1\n2"), *parts)

    assert response.json()["jobs"]["total"] == 2


def test_the_ways_that_people_type_a_graph_all_mean_the_same(post):
    stages = [
        {"name": "a", "command": ["seq 5"], "items": " Lines", "work": "0.25 ms"},
        {"name": "b", "command": "cat", "work": 0.00025, "beside": ["A", "a", "b"]},
        {"name": "c", "command": ["cat"], "work": "250µs", "deal": "no"},
    ]
    edges = {"from": "A", "to": ["b", "C"], "size": "1 KiB", "to_pipe": "./in"}
    work = pytest.approx(0.00025)

    assert graph_of(post({"stages": stages, "edges": edges, "save_every": "Never"})) == Graph(
        [
            Stage("a", ["seq", "5"], work=work),
            Stage("b", ["cat"], work=work, beside=["a"]),
            Stage("c", ["cat"], work=work),
        ],
        [Edge(0, 1, "", "in", 1024), Edge(0, 2, "", "in", 1024)],
        save_every=0,
    )


JOIN = (edge("ac"), edge("bc", to_pipe="right"))
PIPED = [edge("ab", to_pipe="in")]
CAT = {"command": "cat"}
REFUSED = [
    (keys("ab bc cd db"), "cycle", "b → c → d → b"),
    (keys("ab bb"), "cycle", "b → b"),
    (
        {"stages": {"read": CAT, "filter": CAT}, "edges": [["read", "fitler"]]},
        "unknown_stage",
        "goes to “fitler”, but there is no such stage. Did you mean “filter”?",
    ),
    (keys([edge("xb")]), "unknown_stage", "comes from “x”"),
    (keys(a={"beside": "x"}), "unknown_stage", "“a” is to be beside “x”"),
    (keys(a={"output": "x"}), "unknown_key", "stages.a.output: There is no key “output”. Did you"),
    (keys([edge("ab", pipe="x")]), "unknown_key", "edges.1.pipe"),
    (keys([edge("ab", files=[])]), "unknown_key", "“files” is for the whole pipeline"),
    (keys(a={"edges": []}), "unknown_key", "“edges” is for the whole pipeline"),
    (keys([], params={"edges": [["a", "b"]]}), "misplaced_key", "move it above [params]"),
    (three(edge("ab")), "unconnected_stage", "the stage “c”"),
    ({"stages": {"a": CAT}}, "unconnected_stage", "the stage “a”"),
    (keys([edge("ab"), edge("ab", size=5)]), "repeated_edge", "from “a” to “b”"),
    (keys("ac bc", a={"items": "sized"}), "unlike_items", "“c” would read one stream from “a” and"),
    (keys("ac bc", a={"items": 4}, b={"items": 5}), "unlike_items", "“a” and “b”"),
    (keys([edge("ab", from_pipe="../x")]), "bad_name", "“../x” cannot name a pipe of “a”"),
    (three(*PIPED, edge("bc", from_pipe="in")), "duplicate_name", "both read and write"),
    (keys(PIPED, files={"name": "in/x", "content": ""}), "duplicate_name", "“in” has the name of"),
    (keys(PIPED, b={"outputs": "in/"}), "duplicate_name", "clashes with the output “in/”"),
    (keys(PIPED, b={"outputs": "i*"}), "duplicate_name", "Stage “b”: The pipe “in” clashes"),
    (
        keys("ab bc", a={"host": "x", "beside": "b"}, c={"host": "y", "beside": "b"}),
        "conflicting_hosts",
        "“a” and “c” must share a host",
    ),
    (keys(b={"live": True}), "invalid", "an edge goes to “b”"),
    (keys(a={"live": True}, save_every="never"), "invalid", "live source “a”"),
    (three(*JOIN, save_every="1m"), "invalid", "“c” reads separate streams"),
    (three(*JOIN, a={"live": True}), "invalid", "no live source"),
    (keys([*PIPED, edge("ab", from_pipe="x")], save_every=9), "invalid", "“b” reads separate"),
    ({"stages": {"a": CAT, "A-000001": CAT}}, "duplicate_name", "saved results of “a”"),
    (keys("aA"), "duplicate_name", "differ only in case"),
    ({"stages": {"a/b": CAT}}, "bad_name", "“a/b” cannot name a stage"),
    ({"stages": {"\0": CAT}}, "bad_name", "cannot name a stage"),
    (
        {"stages": {"a": CAT, "results.csv": CAT}, "edges": [["a", "results.csv"]]},
        "bad_name",
        "“results.csv” cannot name a job",
    ),
    ({"stages": [CAT]}, "invalid", "stage number 1 a “name”"),
    ({"stages": [CAT | {"name": "a"}] * 2}, "invalid", "Two stages are called “a”"),
    (keys(a={"name": "read"}), "invalid", "“a” has a second name"),
    ({"stages": CAT}, "invalid", "[stages.read]"),
    ({"stages": []}, "invalid", "[stages.read]"),
    (keys(["a -> b"]), "invalid", 'Write an edge as {from = "read"'),
    (keys(a={"command": None}), "invalid", "stages.a.command"),
    (keys(a={"command": ["echo 'x y"]}), "invalid", "stages.a.command: A quote is opened"),
    (keys(a={"items": "frames"}), "invalid", "stages.a.items: Write “lines”"),
    (keys(a={"items": limits.MAX_ITEM_BYTES + 1}), "invalid", "up to 67.1 MB"),
    (keys(a={"work": "1,5ms"}), "invalid", "stages.a.work"),
    (keys(a={"work": "1e999"}), "invalid", "stages.a.work"),
    (keys(save_every="500ms"), "invalid", "or “never”"),
    (keys(a={"time_limit": "300d"}), "time_limit_too_long", "Stage “a”"),
    (keys(b={"command": "awk {print}"}), "unknown_placeholder", "Stage “b”: The placeholder"),
    (keys(b={"outputs": "{x}"}, params={"x": "../y"}), "bad_name", "climbs out"),
    (keys(params={"stage": 1}), "bad_param", "Rename the parameter"),
    (
        keys(a={"command": "sh a.sh"}, files={"name": "a.sh", "content": "ls\r\n"}),
        "windows_line_ends",
        "“a.sh”",
    ),
    (keys(command="cat"), "misplaced_key", "“command” belongs to a stage"),
    (keys(outputs="x"), "misplaced_key", "“outputs” belongs to a stage"),
    *(
        (keys(**{key: value}), "invalid", f"it takes no “{key}”")
        for key, value in {
            **{"app": "x", "vm": "x", "resumable": "x", "array": "1-2", "grid": {"x": [1]}},
            **{"warm": True, "open": True, "trial": 1, "gather": 1},
        }.items()
    ),
    (CAT | {"save_every": "never"}, "invalid", "“save_every” is for a pipeline"),
    # Were they read before they are counted, these would be refused for their shape.
    ({"stages": [0] * (limits.MAX_STAGES + 1)}, "invalid", "at most 100 stages"),
    (keys([0] * (limits.MAX_EDGES + 1)), "invalid", "at most 300 edges"),
    (keys([edge([["a"] * 20, ["b"] * 20])]), "invalid", "at most 300 edges"),
]


def test_what_cannot_run_is_refused_by_name(post):
    wrong = []
    for data, code, words in REFUSED:
        response = post(data)
        if refusal(response)[1] != code or words not in response.json()["detail"]:
            wrong.append((code, words, response.json()))

    assert wrong == []
    assert not Batch.objects.exists()


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        (FILE.encode(), "missing_file", "“files” names “stages.py”, which was not sent"),
        (b"[stages.a]\ncommand = cat", "parse_error", "line 2"),
        (FILE.encode("utf-16"), "bad_encoding", "p.toml is not UTF-8"),
        (b"#" * (written.MAX_BYTES + 1), "too_large", "larger than 500 kB"),
        (b"a." * 100 + b"a = 1", "parse_error", "more than 50 dots"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(api, source, code, words):
    response = post_form(api, ("batch", "p.toml", source), ("files", "other.py", b""))

    assert refusal(response)[1] == code
    assert words in response.json()["detail"]


def test_it_takes_the_right_to_run_ones_own_commands(post, submitter):
    submitter.scripts = False
    submitter.save()

    assert refusal(post(keys())) == (403, "scripts_not_allowed")


def test_streams_that_begin_apart_are_never_cut_but_those_of_one_source_are(post):
    diamond = three(edge("ab"), *JOIN)

    assert graph_of(post(three(*JOIN))).save_every == 0
    assert graph_of(post(diamond)).save_every == graph_of(post(keys("ac bc"))).save_every == 600
    assert "nothing is saved before the end" in post(three(*JOIN), "preview/").json()["warnings"][0]


def test_a_preview_warns_of_what_was_probably_not_meant(post):
    slips = {"a": {"command": "python3 a.py"}, "b": {"command": "sort | uniq", "items": "sized"}}

    warnings = post(keys("ab cd", **slips), "preview/").json()["warnings"]

    assert [warning[:32] for warning in warnings[:4]] == [
        "Stage “a”: “a.py” is not among t",
        "Stage “b”: “|” reaches the progr",
        "Stage “b”: “items” and “deal” ar",
        "No edges lead between “b” and “c",
    ]


def test_a_preview_says_where_the_stages_would_go_and_stores_nothing(post):
    FakeHost("lab-1", keeps=[wire.STAGE]).sync()

    preview = post(keys("ab ac", a={"work": "10ms"}), "preview/").json()

    assert preview["stages"] == [
        {"name": name, "command": ["cat"], "host": "lab-1", "feeds": feeds}
        for name, feeds in {"a": ["b", "c"], "b": [], "c": []}.items()
    ]
    assert preview["items_per_second"] > 0
    assert (preview["jobs"], preview["forecast"], preview["warnings"]) == (3, None, [])
    assert not Batch.objects.exists()


@pytest.mark.parametrize("route", ["", "preview/"])
def test_constraints_that_no_hosts_can_meet_are_refused_by_name(post, route):
    FakeHost("lab-1", keeps=[wire.STAGE]).sync()

    for impossible in ({"host": "lab-2"}, {"memory": "1TB"}, {"require": "host.cpus > 99"}):
        response = post(keys(b=impossible), route)

        assert refusal(response)[0] == 400
        assert "“b”" in response.json()["detail"]
    assert not Batch.objects.exists()


def test_again_repeats_the_graph_with_what_was_changed(post, motion):
    same = graph_of(post({"again": motion.pk, "params": {"level": 7}}))
    slower = graph_of(post({"again": motion.pk, "save_every": "1h"}))

    assert same == GRAPH
    assert (slower.stages, slower.save_every) == (GRAPH.stages, 3600)
    second = Batch.objects.order_by("pk")[1]
    assert jobs.command_of(jobs.at(second, 1))[-1] == "7"
    assert second.plan.recipe.files == motion.plan.recipe.files


def test_provenance_has_keys_that_submit_the_same_graph(api, post, motion, submitter):
    control.cancel(motion, actor=submitter)

    record = json.loads(download(api, url_of(motion, "provenance.json")))

    assert graph_of(post(record["pipeline"] | {"params": record["params"]})) == GRAPH
    assert record["jobs"][1]["command"] == ["python3", "stages.py", "--level", "0.10"]


def test_an_apps_parameter_may_have_the_name_of_a_pipelines_key(api, tmp_path):
    toml = 'name = "mesh"\ncommand = ["mesh", "{edges}"]\nparams.edges = {type = "integer"}'
    make_app(tmp_path, toml)

    assert graph_of(post_form(api, "app=mesh", "edges=12")) is None
    assert jobs.command_of(jobs.at(Batch.objects.get(), 0)) == ["mesh", "12"]
