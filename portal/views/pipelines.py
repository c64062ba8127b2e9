"""A pipeline, on its batch's page."""

from typing import Any

from django.utils.translation import get_language_bidi, pgettext_lazy

from portal.charts import pipelines as charts
from scheduler.batches.models import Batch
from scheduler.pipelines.models import Phase
from scheduler.pipelines.reading import PipelineReport

MANY_EDGES = 40
"""A page with more is slow to make, and so is refreshed less often."""
PHASES = {
    Phase.PLACING.value: pgettext_lazy("a pipeline", "waiting for hosts"),
    Phase.GATHERING.value: pgettext_lazy("a pipeline", "starting"),
    Phase.FLOWING.value: pgettext_lazy("a pipeline", "flowing"),
    Phase.ENDING.value: pgettext_lazy("a pipeline", "ending"),
}


def section(batch: Batch) -> dict[str, Any]:
    report = PipelineReport(batch)
    count, rtl = len(report.graph.stages), get_language_bidi()
    pairs = tuple((edge.source, edge.target) for edge in report.graph.edges)
    bottleneck = report.bottleneck
    return {
        "report": report,
        "is_costly": len(pairs) > MANY_EDGES,
        "phase": PHASES.get(report.state),
        "slowest": bottleneck and (bottleneck.edge or bottleneck.stage),
        "wide": _drawn(report, charts.for_page(count, pairs, rtl=rtl)),
        "narrow": _drawn(report, charts.for_phone(count, pairs, rtl=rtl)),
    }


def _drawn(report: PipelineReport, drawing: charts.Drawing | None) -> dict[str, Any] | None:
    if not drawing:
        return None
    return {
        "sheet": drawing,
        "stages": list(zip(report.stages, drawing.boxes, strict=True)),
        "edges": list(zip(report.edges, drawing.arrows, strict=True)),
    }
