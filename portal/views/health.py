from functools import cache

from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe


@cache
def _latest_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.leaf_nodes())


def _fault() -> str:
    try:
        applied = MigrationRecorder(connection).applied_migrations()
    except Error:
        return "the database does not answer"
    return "" if _latest_migrations() <= applied.keys() else "the database is not migrated"


@login_not_required
@never_cache
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    """For supervisors and load balancers, so it is not translated."""
    fault = _fault()
    return HttpResponse(f"{fault or 'ok'}\n", "text/plain", status=503 if fault else 200)
