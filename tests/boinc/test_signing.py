"""The project's key, on the server and off it."""

import hashlib
import io

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse

from scheduler.audit.models import Change
from scheduler.batches.waiting import Explainer
from scheduler.boinc import keys, signing
from scheduler.boinc.models import ProjectKey
from scheduler.files.intake import Intake
from scheduler.formats import xml
from scheduler.rounds import adding
from tests.boinc.running import Computer, make_plain_app
from tests.factories import FakeHost, make_batch


def command(*arguments):
    said = io.StringIO()
    call_command(*map(str, arguments), stdout=said, stderr=said)
    return said.getvalue()


def offered(held=""):
    return xml.parse(f"<reply>{signing.key_for(held)}</reply>".encode())


def verifies(signature, content, key):
    """As the client does it, with plain arithmetic."""
    bits, *lines, _dot = key.split()
    both = "".join(lines)
    modulus, exponent = int(both[:256], 16), int(both[256:], 16)
    signed = pow(int("".join(signature.split()[:-1]), 16), exponent, modulus)
    padded = b"\0\1" + b"\xff" * 93 + b"\0" + hashlib.md5(content).hexdigest().encode()
    return bits == "1024" and signed.to_bytes(128) == padded


def is_signed(task):
    key, refs = offered().findtext("code_sign_key"), list(task.version.iter("file_ref"))
    return len(refs) == 2 and all(
        verifies(task.info(ref).findtext("file_signature"), task.download(ref), key) for ref in refs
    )


@pytest.fixture
def off_server(site, tmp_path):
    """The file that holds the only copy of the key."""
    make_plain_app(tmp_path / "old", name="old")
    command("boinckey", "export", path := tmp_path / "key.pem")
    assert "kept off this server" in command("boinckey", "remove", path)
    return path


def test_a_key_is_made_on_first_use_stored_encrypted_and_sent_only_once(submitter, tmp_path):
    make_plain_app(tmp_path)
    make_batch(submitter, app="plain")
    assert not ProjectKey.objects.exists()

    [task] = Computer().take()

    assert is_signed(task)
    assert keys.from_pem(ProjectKey.objects.get().sealed) is None
    assert signing.key_for(offered().findtext("code_sign_key")) == ""


def test_what_was_installed_still_runs_once_the_key_is_removed(off_server, submitter):
    make_batch(submitter, app="old")

    assert is_signed(*Computer().take())
    assert ProjectKey.objects.get().sealed == ""
    assert off_server.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("way", ["sign", "import", "add"])
def test_a_new_program_waits_to_be_signed(way, off_server, submitter, admin, client, tmp_path):
    make_plain_app(tmp_path / "new", "echo new")
    make_batch(submitter, app="plain", array="1-2")
    client.force_login(admin)
    computer, warning = Computer(), "Version 1 of plain is not signed"
    assert computer.take() == []
    assert warning in command("addapp", tmp_path / "new")
    assert warning in client.get(reverse("admin:index")).text

    file = off_server
    if way == "add":
        [md5] = [line.split()[0] for line in command("boinckey", "unsigned").splitlines()]
        signature = keys.sign(keys.from_pem(off_server.read_text()), md5)
        (file := tmp_path / "signed").write_text(f"{md5} {''.join(signature.split()[:-1])}\n")
    assert warning not in command("boinckey", way, file)

    assert is_signed(*computer.take())
    assert bool(ProjectKey.objects.get().sealed) == (way == "import")


def test_jobs_wait_for_a_signature_only_if_no_agent_meets_their_own_needs(
    off_server, submitter, tmp_path
):
    make_plain_app(tmp_path / "new", "echo new")
    batch = make_batch(submitter, app="plain", open=True, cpus=64)
    with Intake(submitter) as intake:
        adding.add(batch, intake, {"jobs": [{}], "needs": {"cpus": 1}})
    Computer().take()
    assert Explainer().obstacle(batch) == {"code": "unsigned"}

    FakeHost()

    assert Explainer().obstacle(batch) is None


@pytest.mark.parametrize(
    ("action", "content", "words"),
    [
        ("remove", keys.to_pem(keys.generate()), "not this project's private key"),
        ("sign", "junk", "not this project's private key"),
        ("add", "junk", "Line 1 is not"),
        ("add", f"\n{'0' * 32} {'1' * 256}", "Line 2 was not signed"),
        ("export", "precious", "Name a new file"),
    ],
    ids=["another key", "no key", "no signature", "a wrong signature", "over a file"],
)
def test_the_wrong_file_changes_nothing(site, tmp_path, action, content, words):
    (path := tmp_path / "file").write_text(content)

    with pytest.raises(CommandError, match=words):
        command("boinckey", action, path)

    assert signing.private_half(signing.current())
    assert path.read_text() == content


def test_clients_follow_a_new_key_on_the_word_of_the_old(off_server):
    old = offered().findtext("code_sign_key")
    with pytest.raises(CommandError, match="not on this server"):
        command("boinckey", "change")

    command("boinckey", "change", "--old", off_server)

    new, endorsement = (element.text for element in offered(old))
    assert new == offered().findtext("code_sign_key") != old
    assert verifies(endorsement, new.strip().encode(), old)
    assert signing.knows(old)
    command("boinckey", "change", "--lost")
    assert not signing.knows(new)


def test_the_key_can_leave_through_a_pipe(site, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(command("boinckey", "export", "-")))

    assert "kept off this server" in command("boinckey", "remove", "-")


def test_changes_of_custody_are_logged_without_the_key(off_server):
    command("boinckey", "import", off_server)
    command("boinckey", "change")

    logged = Change.objects.filter(kind__model="sitesettings").order_by("pk")
    assert [change.fields for change in logged] == [
        {"key_on_server": [True, False]},
        {"key_on_server": [False, True]},
        {"project_key": [1, 2]},
    ]


def test_under_another_secret_key_the_admin_is_told(site, settings, tmp_path):
    make_plain_app(tmp_path)
    signing.current()

    settings.SECRET_KEY = "another"

    assert "secret key has changed" in (said := command("boinckey"))
    assert "not signed" in said
