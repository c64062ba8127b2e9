"""A program as the client knows it: an app version, and its signed files.

The client keeps both for good, a file by its name and a version by its app, platform, number and
plan class. So whatever can differ is in those, even between a site and its restored backup.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from scheduler.apps.definition import Program
from scheduler.apps.models import AppVersion
from scheduler.boinc import launcher
from scheduler.boinc.machines import COPROCESSORS
from scheduler.dispatch.models import Attempt
from scheduler.files.refs import FileRef
from scheduler.formats.xml import Markup, tag
from scheduler.policy import targets

API_VERSION = "7.20.0"
"""Makes the client share memory through a file in the slot, and name a GPU in init_data.xml."""

_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
# The client looks for these words in a plan class.
_PLAN_WORDS = {"virtualbox": "vbox64", "docker": "docker"}


def platform_of(attempt: Attempt) -> str:
    named = targets.platform_of(attempt.target)
    return attempt.host.platform if named in ("", targets.ANY) else named


def stored_name(file: FileRef) -> str:
    """It keeps the end of its name, since Windows runs only what ends in .exe."""
    ending = re.sub(r"[^\w.-]|\.(?=\.)|\.$", "_", file.name.rpartition("/")[2][-60:], flags=re.A)
    return f"app_{file.sha256[:32]}_{ending}"


@dataclass
class Version:
    app: AppVersion
    program: Program
    platform: str
    uses: str
    cpus: int

    @property
    def number(self) -> int:
        """It rises, which lets the client delete older ones, and a restore cannot repeat it."""
        return int((self.app.created_at - _EPOCH).total_seconds()) + self.app.number

    @property
    def plan_class(self) -> str:
        parts = [
            _PLAN_WORDS.get(self.uses, self.uses),
            f"mt{self.cpus}" if self.cpus > 1 else "",
            "" if self.program.boinc_api else f"sh{launcher.script().sha256[:8]}",
        ]
        return "_".join(filter(None, parts))

    @property
    def files(self) -> list[FileRef]:
        """With the launcher last, if it needs that."""
        if self.program.boinc_api:
            return self.program.files
        script = launcher.script()
        return [*self.program.files, FileRef(launcher.NAME, script.sha256, script.size)]

    @property
    def reference(self) -> dict[str, object]:
        """The fields by which a result names it."""
        plan_class = self.plan_class or None
        return {"platform": self.platform, "version_num": self.number, "plan_class": plan_class}

    def described(self, flops: float) -> Markup:
        gpu = COPROCESSORS.get(self.uses)
        return tag(
            "app_version",
            tag("coproc", type=gpu, count=1) if gpu else "",
            *self._file_refs(),
            app_name=self.app.app.name,
            **self.reference,
            avg_ncpus=self.cpus,
            flops=flops,
            api_version=API_VERSION,
        )

    def _file_refs(self) -> list[Markup]:
        def ref(file: FileRef, **fields: object) -> Markup:
            return tag("file_ref", file_name=stored_name(file), **fields)

        if not self.program.boinc_api:
            *files, script = self.files
            links = [ref(file, open_name=f"f{number}") for number, file in enumerate(files)]
            return [ref(script, main_program=True), *links]
        main = self.program.command[0].removeprefix("./")
        return [
            ref(file, main_program=True)
            if file.name == main
            else ref(file, open_name=file.name, copy_file=True)
            for file in self.files
        ]
