"""The lines that the forms show, pasted into a real shell."""

import html
import re
import sys
from pathlib import Path

import pytest
import requests

SHOW = "printf '[%s]\\n' \"$@\"; cat *.dat */*.dat */*/*.dat 2>/dev/null; find . -name '*.*' | sort"
ODD = """it's "$HOME" `id` \\ <b> ;&, Größe !"""


@pytest.fixture
def form(live):
    """Posts a form as a signed-in browser without JavaScript would."""

    def post(path, fields, files=None):
        parts = [
            (key, (name, Path(name).read_bytes())) for key in files or {} for name in files[key]
        ]
        token = {"csrfmiddlewaretoken": session.cookies["csrftoken"]}
        return session.post(live.url + path, fields | token, files=parts)

    with requests.Session() as session:
        login = session.get(f"{live.url}/batches/new/").url.removeprefix(live.url)
        password = live.passwords["submitter"]
        post(login, {"username": "submitter", "password": password})
        yield post


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return list(files)


def described(batch):
    batch.wait()
    batch.fetch(folder := Path("..", f"fetched-{batch.id}"))
    printed = {path.parent.name: path.read_text() for path in folder.glob("*/stdout.txt")}
    return {key: batch.data[key] for key in ("name", "app", "jobs")} | {"printed": printed}


def same_every_way(live, sdk, form, path, fields, files):
    """Submit the form, then run its three lines. Return the one batch that they all make."""
    page = form(path, fields | {"preview": "1"}, files).text
    lines = dict(re.findall(r'data-snippet="(\w+)">(.*?)</pre>', page, re.DOTALL))
    form(path, fields, files)
    batches = [sdk.batch("last")]
    for name, program in {"batchyard": "bash", "Python": sys.executable, "curl": "bash"}.items():
        command = [program, "-c", html.unescape(lines[name])]
        done = live.run(command, cwd=Path.cwd(), env={"BATCHYARD_TOKEN": live.token})
        batches.append(sdk.batch("last"))
        assert batches[-1].id == batches[-2].id + 1, done.stdout
    expected, *others = map(described, batches)
    assert others == [expected] * 3
    return batches[0].id, expected


def test_awkward_text_and_names_make_the_same_batch_and_so_does_again(live, sdk, form):
    names = ['~it\'s "a"; [1], $x.dat', "-d ir/Größe.dat"]
    files = {
        "files": write({"show.sh": SHOW} | {name: name for name in names}),
        "table": write({"my runs.csv": "name,x\none,007\n"}),
    }
    fields = {
        "name": f"--{ODD}",
        "command": "sh show.sh {x} {g} -- '' \"it's\" $HOME '>' 'two\r\nlines'",
        "grid": "g = -1; a,'b'",
        "source": "table",
        "memory": "100 MB",
        "no_copies": "on",
    }

    first, batch = same_every_way(live, sdk, form, "/batches/new/script/", fields, files)

    assert batch["name"] == f"--{ODD}"
    assert batch["printed"]["one-2"].startswith("[007]\n[a,'b']\n[--]\n[]\n[it's]\n[$HOME]\n[>]\n")
    assert all(name in batch["printed"]["one-2"] for name in names)

    inputs = write({f'in [1]/{"ab"[n % 2]}/"{n}" &,;.dat': str(n) for n in range(14)})
    fields = {"command": "sh show.sh {input}", "source": "each", "per": "folder", "unpack": "on"}
    fields |= {"name": "again", "keep": ["show.sh", names[1]]}

    _, batch = same_every_way(live, sdk, form, f"/batches/{first}/again/", fields, {"each": inputs})

    assert sorted(batch["printed"]) == ["a", "b"]
    assert [name in batch["printed"]["a"] for name in [*names, *inputs[:2]]] == [0, 1, 1, 0]
