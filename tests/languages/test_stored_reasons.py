import json

import pytest
from django.utils import translation

from scheduler import phrases
from scheduler.errors import Faults, Refusal, located
from scheduler.reasons import because, in_words, refused
from scheduler.submitters.models import Submitter
from tests.factories import make_app, make_batch, settle
from tests.languages import pseudo

APP = """
name = "maker"
command = ["true"]
params.mode = {type = "choice", choices = ["fast", "slow"], required = false}
params.size = {type = "number", required = false}
"""


def reason_of(submitter, folder, body):
    hooks = f"from batchyard.hooks import Reject\ndef prepare_batch(batch):\n    {body}\n"
    make_app(folder, APP, hooks=hooks)
    Submitter.objects.update(quota_bytes=100_000)
    batch = make_batch(submitter, app="maker")
    settle(batch)
    return batch.reason


@pytest.mark.parametrize(
    ("body", "english"),
    [
        (
            "batch.add_job('one', params={'mode': 'fsat', 'size': 'big'}); "
            "[batch.add_job(name) for name in ['two', 'TWO', '../up']]",
            "Job 1: Parameter “mode”: “fsat” is not one of the choices. Did you mean “fast”?\n",
        ),
        (
            "(path := batch.workdir / 'big').write_bytes(bytes(1_500_000)); "
            "batch.add_job('one', files={'big': path})",
            "This needs 1.5 MB, but only 100 kB",
        ),
    ],
)
def test_a_refusal_during_preparation_is_worded_for_each_reader(submitter, tmp_path, body, english):
    reason = reason_of(submitter, tmp_path, body)

    assert english in in_words(reason)
    with pseudo.language():
        typed = ["mode", "fsat", "fast", "size", "big", "TWO", "up"]
        assert pseudo.unmarked(in_words(reason), typed) == []


def test_a_hooks_own_words_stay_the_apps(submitter, tmp_path):
    reason = reason_of(submitter, tmp_path, "raise Reject('Yes')")

    with translation.override("de"):
        assert in_words(reason) == "Yes"


def test_a_count_takes_the_readers_plural_whatever_language_it_was_stored_in():
    with translation.override("de"):
        days = phrases.ngettext("%(num)d day", "%(num)d days", 5) % {"num": 5}
        refusal = Refusal("late", "%(days)s, %(typed)s", days=days, typed="Yes 100%")
        reason = json.loads(json.dumps(refused(refusal)))

    with translation.override("pl"):
        assert in_words(reason) == "5 dni, Yes 100%"


def test_old_rows_and_reworded_sentences_stay_readable():
    reworded = refused(Refusal("old", phrases.gettext("Once it said %(what)s."), what="this"))

    with translation.override("de"):
        assert in_words({"code": "refused", "message": "100% English."}) == "100% English."
        assert in_words(reworded) == "Once it said this."


def test_a_stored_reason_is_bounded_and_fit_for_postgresql():
    faults = Faults([located(Refusal("bad", "%(name)s", name="a\0b"), "here")] * 100)

    lines = in_words(refused(faults)).splitlines()

    assert lines == ["here: a\ufffdb"] * 20 + ["and 80 more"]
    assert len(because("hook_rejected", message="x" * 9999)["message"]) == 2000
