"""The lines that add a dataset, and that give one to a batch."""

from django.urls import reverse

from portal.snippets import writing
from portal.snippets.writing import Snippets
from scheduler.datasets.models import Dataset


def for_adding(site: str, name: str) -> Snippets:
    return Snippets(
        cli=writing.cli(site, "dataset add", writing.words(name, "FOLDER")),
        python=writing.python(site, writing.call("client.datasets.add", name, "FOLDER")),
        curl=writing.curl(
            site,
            reverse("api:datasets"),
            writing.words("--form-string", f"name={name}"),
            "-F files=@FILE",
        ),
    )


def for_using(site: str, dataset: Dataset) -> Snippets:
    keys = {"datasets": [str(dataset)], "command": ["ls", f"{dataset.name}/"]}
    command = writing.words("--", *keys["command"])
    return Snippets(
        cli=writing.cli(site, "submit", writing.option("--dataset", dataset), command),
        python=writing.python(site, writing.call("batch = client.submit", **keys)),
        curl=writing.curl(site, reverse("api:batches"), data=keys),
    )
