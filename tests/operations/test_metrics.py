import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from scheduler.submitters import accounts
from tests.factories import make_batch


@pytest.fixture
def scrape(client, site):
    return lambda secret: client.get("/metrics", headers={"Authorization": f"Bearer {secret}"})


def test_metrics_give_the_sites_figures_without_reading_jobs(scrape, admin, submitter, host):
    make_batch(submitter, array="1-1000000")
    done, failed, _running = host.take(3)
    host.sync([host.report(done), host.report(failed, exit_code=1)])
    token = accounts.issue_token(admin, "prometheus")

    with CaptureQueriesContext(connection) as queries:
        families = list(text_string_to_metric_families(scrape(token).text))

    found = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    expected = {
        ("batchyard_jobs", "waiting"): 999_998,
        ("batchyard_jobs", "running"): 1,
        ("batchyard_batches", "active"): 1,
        ("batchyard_jobs_succeeded_total",): 1,
        ("batchyard_attempts_failed_total",): 1,
        ("batchyard_hosts", "online"): 1,
        ("batchyard_part_up", "beat"): 0,
        ("batchyard_last_run_timestamp_seconds", "backup"): 0,
    }
    assert {key: found[key] for key in expected} == expected
    for table in ("job", "attempt", "output"):
        assert not any(f'"scheduler_{table}"' in query["sql"] for query in queries)


def test_metrics_token_opens_them_only_once_it_is_set(scrape, settings):
    assert scrape("").status_code == scrape("for-prometheus").status_code == 401

    settings.METRICS_TOKEN = "for-prometheus"

    assert scrape("for-prometheus").status_code == 200
    assert scrape("for-prometheuß").status_code == 401
