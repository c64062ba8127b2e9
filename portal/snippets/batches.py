"""The lines that watch, fetch and control a batch from a terminal."""

from dataclasses import dataclass

from django.urls import reverse

from portal.snippets import writing
from portal.snippets.writing import Snippets
from scheduler.batches.models import Batch


@dataclass
class BatchSnippets:
    site: str
    batch: Batch

    def watch(self) -> Snippets:
        return Snippets(self._cli("wait"), self._python("wait()"), self._curl("batch"))

    def fetch(self) -> Snippets:
        folder = f"batch-{self.batch.pk}"
        return Snippets(
            self._cli("fetch", folder),
            self._python(writing.call("fetch", folder)),
            self._curl("outputs-zip", f"-f -o {folder}.zip"),
        )

    def control(self) -> Snippets:
        """The action that suits the batch now. The others differ in one word."""
        if self.batch.state == "paused":
            return self._action("resume")
        return self._action("retry" if self.batch.has_ended else "pause")

    def cancel(self) -> Snippets:
        return self._action("cancel")

    def close(self) -> Snippets:
        return self._action("close")

    def retry(self, given: dict[str, str]) -> Snippets:
        flags = (writing.option(f"--{key.replace('_', '-')}", given[key]) for key in given)
        return Snippets(
            writing.cli(self.site, f"retry {self.batch.pk}", *flags),
            self._python(writing.call("retry", **given)),
            self._curl("batch-retry", data=given),
        )

    def extend(self) -> Snippets:
        curl = self._curl("batch-extend", data={"by": "1d"})
        return Snippets(self._cli("extend", "1d"), self._python('extend("1d")'), curl)

    def share(self, group: str, *, full: bool) -> Snippets:
        flags = ["--full"] * full + ["--"] * group.startswith("-")
        call = writing.call(f"client.batch({self.batch.pk}).share", group, full=full)
        return Snippets(
            self._cli("share", *flags, group),
            writing.python(self.site, call),
            self._curl("batch-sharing", data={"group": group, "full": full}),
        )

    def delete(self) -> Snippets:
        curl = self._curl("batch", method="DELETE")
        return Snippets(self._cli("delete"), self._python("delete()"), curl)

    def _action(self, verb: str) -> Snippets:
        curl = self._curl(f"batch-{verb}", method="POST")
        return Snippets(self._cli(verb), self._python(f"{verb}()"), curl)

    def _cli(self, command: str, *arguments: str) -> str:
        return writing.cli(self.site, writing.words(command, self.batch.pk, *arguments))

    def _python(self, call: str) -> str:
        return writing.python(self.site, f"client.batch({self.batch.pk}).{call}")

    def _curl(self, route: str, *parts: str, method: str = "", data: object = None) -> str:
        path = reverse(f"api:{route}", args=[self.batch.pk])
        return writing.curl(self.site, path, *parts, method=method, data=data)
