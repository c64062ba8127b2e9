"""A batch's pages, as someone with whom it is shared sees them."""

import re

import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from scheduler.batches import sharing
from scheduler.dispatch.models import Output
from scheduler.regulation import passes
from tests.batches.helpers import set_quota
from tests.factories import make_batch
from tests.pages.reading import words


@pytest.fixture
def shared(client, submitter, outsider, host):
    """Shares a batch that has one result, and signs the teammate in."""
    group = Group.objects.create(name="lab")
    group.user_set.add(submitter, outsider)
    client.force_login(outsider)

    def share(*, full):
        batch = make_batch(submitter, array="1-50", outputs=["a"])
        host.finish(host.take()[0], {"a": b"x" * 100})
        sharing.share(batch, group, full=full, actor=submitter)
        passes.run(timezone.now())
        return batch.get_absolute_url()

    return share


def controls(response, page):
    verbs = "pause|cancel|delete|extend|packages|first|sharing"
    return set(re.findall(f'"{page}({verbs})/"', response.text))


def test_a_reader_gets_every_page_and_download_but_no_control(client, shared):
    page = shared(full=False)

    for path in ("jobs/0/", "outputs.zip", "results.csv", f"files/{Output.objects.get().pk}/"):
        assert client.get(page + path).status_code == 200
    assert "Owner submitter Shared with lab read-only" in words(client.get(page))
    assert controls(client.get(page), page) == set()
    for verb in ("pause", "resume", "retry", "keep", "extend", "cancel", "delete", "packages"):
        assert client.post(f"{page}{verb}/").status_code == 404


def test_sharing_in_full_gives_control_but_not_the_owners_order(client, submitter, shared):
    page = shared(full=True)
    make_batch(submitter)

    assert controls(client.get(page), page) == {"pause", "cancel", "delete", "extend", "packages"}
    assert client.post(f"{page}first/").status_code == 404
    assert "The batch is paused" in words(client.post(f"{page}pause/", follow=True))


def test_a_teammate_learns_nothing_of_the_owners_other_batches_or_quota(client, submitter, shared):
    page = shared(full=True)
    make_batch(submitter, name="secret", priority=5)
    passes.run(timezone.now())

    def seen():
        return " ".join(words(client.get(page + path)) for path in ("", "jobs/9/", "delete/"))

    assert not re.search("secret|Your batch|your disk quota", seen())
    set_quota(submitter, 77)
    assert "The owner's disk quota is full" in seen()
    assert "77 B" not in seen()
