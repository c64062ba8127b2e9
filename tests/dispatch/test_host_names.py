import pytest
from django.utils import timezone

from scheduler.hosts.models import Host
from tests.factories import FakeHost


def described_again(host, name):
    host.machine.name = name
    host.sync(machine=host.machine)
    return Host.objects.get(pk=host.row.pk).name


@pytest.mark.parametrize("name", ["lab", "x" * 200])
def test_agents_of_one_machine_get_distinct_names_and_keep_them(site, name):
    hosts = [FakeHost(name) for _ in range(3)]
    names = [host.row.name for host in hosts]

    assert (names[0], names[1][-4:], names[2][-4:]) == (name, " (2)", " (3)")
    assert [described_again(host, name) for host in hosts] == names


def test_renamed_host_does_not_take_anothers_name(site):
    first, _second = FakeHost("a"), FakeHost("b")

    assert [described_again(first, name) for name in ("b", "c")] == ["b (2)", "c"]


def test_revoked_host_frees_its_name(host):
    Host.objects.update(revoked_at=timezone.now())

    assert FakeHost(host.row.name).row.name == host.row.name
