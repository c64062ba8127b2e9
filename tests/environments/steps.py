"""What a host does about an environment, through the same actions as the routes."""

from django.utils import timezone

from batchyard.blueprints import BuildFailure, BuildReport, Built, Kind, Package, Source
from batchyard.wire import Outcome
from scheduler.environments import builds
from scheduler.models import Batch, Environment
from tests.factories import FakeHost, make_batch


def builder(name="builder", pool="home", **machine):
    return FakeHost(name, pool, keeps=list(Kind), **machine)


def with_env(submitter, content=b"numpy\n", file="requirements.txt", **keys):
    return make_batch(submitter, env=(file, content), **keys)


def installed(**versions):
    return [Package(Source.PYPI, name, version) for name, version in versions.items()]


def tell(host, work, now=None, **report):
    return builds.take(host.row, work.attempt, BuildReport(**report), now or timezone.now())


def build(host, work, now=None, python="3.11.7", **versions):
    return tell(host, work, now, built=Built(installed(**versions), python))


def fail(host, log="error: no such package", **failure):
    """Take a job, fail to build its environment, and hand it back."""
    [work] = host.take()
    tell(host, work, failure=BuildFailure(log, **failure))
    host.finish(work, outcome=Outcome.RETURNED, exit_code=None)


def add_to(batch):
    """Give a batch that is under way an environment, with a lock and a failed build."""
    now, host = timezone.now(), batch.jobs.filter(attempts__isnull=False).first().tries[0].host
    environment = Environment.objects.create(
        digest=f"{batch.pk:064}", stored_blueprint={"requirements": ["numpy"]}, created_at=now
    )
    packages = [{"source": "pypi", "name": "numpy", "version": "2.1.3"}]
    lock = {"pool": "home", "platform": host.platform, "python": "3.11", "created_at": now}
    environment.locks.create(stored_packages=packages, **lock)
    batch.builds.create(host=host, ended_at=now, failed=True, own_trouble=True, log="No such file")
    Batch.objects.filter(pk=batch.pk).update(env="requirements.txt", environment=environment)
    batch.refresh_from_db()
