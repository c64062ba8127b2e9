from typing import Any

from django import forms, template

from scheduler.datasets.models import Dataset
from scheduler.submitters.models import Submitter

register = template.Library()


@register.inclusion_tag("datasets/_choice.html")
def dataset_choice(field: forms.BoundField, user: Submitter) -> dict[str, Any]:
    """Those that the user may read, after any versions that an earlier batch named."""
    datasets = Dataset.objects.readable_by(user).with_versions().order_by("name", "pk")
    offered = {str(dataset): dataset.latest for dataset in datasets if dataset.latest}
    chosen = field.value() or []
    return {"field": field, "chosen": chosen, "options": dict.fromkeys(chosen) | offered}
