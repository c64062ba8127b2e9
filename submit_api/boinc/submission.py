"""A ``<batch>`` element as the keys of a submission. What cannot be honoured is refused."""

import secrets
from statistics import fmean
from typing import Any

from django.utils.translation import gettext as _

from scheduler.batches import drafts
from scheduler.batches.recipes import COMMAND_LINE, Bounds
from scheduler.batches.spec import PriorityField
from scheduler.batches.supply import missing_file
from scheduler.errors import FaultList, Refusal, located
from scheduler.files import physical
from scheduler.files.intake import Intake
from scheduler.formats import xml
from scheduler.policy.rules import DAY
from submit_api.boinc import templates

Keys = dict[str, Any]

FLOPS = 1e9
"""Of a core of speed 1."""

_TEMPLATES = ("input_template", "output_template")
_STAGED = ("local_staged", "sandbox")
_OF_BATCH = {
    *("app_name", "app_version_num", "batch_id", "batch_name", "job", "job_params", "priority"),
    *("allocation_priority", "input_template_filename", "output_template_filename"),
}
_OF_JOB = {"name", "command_line", "rsc_fpops_est", "priority", "input_file", *_TEMPLATES}
_OF_JOB_PARAMS = ("rsc_fpops_est", "rsc_fpops_bound", "rsc_disk_bound", "delay_bound")


def _require_only(parent: xml.Element, known: set[str]) -> None:
    """An element that holds 0 was not given."""
    for child in parent:
        if child.tag not in known and (child.text or "").strip() != "0":
            text = _("<%(tag)s> is not supported here. Remove it.")
            raise Refusal("not_supported", text, tag=str(child.tag)[:100])


def _amount(parent: xml.Element, path: str) -> float:
    if (amount := xml.number_of(parent, path)) < 0:
        raise Refusal("invalid", _("<%(tag)s> cannot be negative."), tag=path)
    return amount


class Described:
    """With ``need_files`` off, as for an estimate, files need not have been uploaded."""

    def __init__(self, intake: Intake, batch: xml.Element, *, need_files: bool = True) -> None:
        self._intake, self._batch, self._need_files = intake, batch, need_files
        self.app = drafts.open_app(intake.submitter, xml.text_of(batch, "app_name"))
        self._definition = self.app.version.definition
        self._templates = templates.of(self._definition)
        self._jobs = batch.findall("job")
        sources = {(each.text or "").strip() for each in batch.iterfind("job/input_file/source")}
        self._hashes = physical.hashes(intake.submitter, {s for s in sources if len(s) < 256})
        self._stem = f"{self.app.name}_{secrets.token_hex(4)}"

    def bounds(self) -> Bounds:
        estimate, bound, disk, delay = (
            _amount(self._batch, f"job_params/{name}") for name in _OF_JOB_PARAMS
        )
        return Bounds(estimate, bound, int(min(disk, 2**53)), int(min(delay, 2**31)))

    def keys(self) -> Keys:
        self._check()
        priorities = [self._priority(job) for job in self._jobs]
        keys = {"app": self.app.name, "name": xml.text_of(self._batch, "batch_name")}
        highest, limit = max(priorities, default=0), PriorityField.LIMIT  # BOINC's go to 2**31.
        settings = {"priority": min(max(highest, -limit), limit), **self._needs()}
        listed = self._listed()
        if self._definition.makes_jobs and len(listed) == 1:  # Its one job describes the batch.
            return keys | settings | {key: listed[0][key] for key in ("params", "files")}
        ranked = sorted(zip(priorities, listed, strict=True), key=lambda pair: -pair[0])
        return keys | settings | {"jobs": [job for _priority, job in ranked]}

    def _check(self) -> None:
        batch, version = self._batch, self.app.version.number
        _require_only(batch, _OF_BATCH)
        for params in batch.iterfind("job_params"):
            _require_only(params, {*_OF_JOB_PARAMS, "rsc_memory_bound"})
        if xml.number_of(batch, "app_version_num") not in (0, version):
            text = _("Only the app's current version, %(number)d, takes batches. Give that, or 0.")
            raise Refusal("not_supported", text, number=version)
        for name, suffix in zip(_TEMPLATES, ("_in", "_out"), strict=True):
            if xml.text_of(batch, f"{name}_filename") not in ("", self.app.name + suffix):
                raise templates.differs(f"{name}_filename")
        if own := [each for name in _TEMPLATES for each in batch.iterfind(f"job/{name}")]:
            templates.require_same(self._definition, own, self._intake.folder)

    def _priority(self, job: xml.Element) -> int:
        """``allocation_priority`` asks for fair share alone, which always applies."""
        if xml.flag_of(self._batch, "allocation_priority"):
            return 0
        return int(xml.number_of(job if xml.text_of(job, "priority") else self._batch, "priority"))

    def _needs(self) -> Keys:
        definition, needs = self._definition, Keys()
        memory = _amount(self._batch, "job_params/rsc_memory_bound")
        if memory and not (definition.templates and definition.memory_bytes):
            needs["memory"] = int(max(memory, 1e6))
        own = [fpops for job in self._jobs if (fpops := _amount(job, "rsc_fpops_est"))]
        shared = self.bounds().under(definition.templates).fpops_estimate
        if own or (shared and not definition.runtime_seconds):
            seconds = fmean(min(fpops / FLOPS, 366 * DAY) for fpops in own or [shared])
            needs["runtime"] = max(round(seconds), 1)
        return needs

    def _listed(self) -> list[Keys]:
        listed, place = [], _("Job %(number)d")
        with FaultList() as faults:
            for index, job in enumerate(self._jobs):
                try:
                    listed.append(self._job(job, index))
                except Refusal as refusal:
                    faults.add(located(refusal, place % {"number": index + 1}))
        return listed

    def _job(self, job: xml.Element, index: int) -> Keys:
        _require_only(job, _OF_JOB)
        files, params = self._inputs(job.findall("input_file"))
        if line := xml.text_of(job, "command_line"):
            if not self._definition.takes_arguments:
                text = _("The app takes no command line. An admin can allow one in its app.toml.")
                raise Refusal("not_supported", text)
            params[COMMAND_LINE] = line
        name = xml.text_of(job, "name") or f"{self._stem}_{index}"
        return {"name": name, "params": params, "files": files}

    def _inputs(self, given: list[xml.Element]) -> tuple[list[Keys], Keys]:
        """The files, and the parameters that name them if the app has no template for them."""
        wanted, declared = self._templates.inputs, self._definition.templates
        by_template = bool(declared and declared.inputs)
        if len(given) > len(wanted) or (by_template and len(given) < len(wanted)):
            text = _("The number of input files is %(given)d, and the app takes %(wanted)d.")
            raise Refusal("invalid", text, given=len(given), wanted=len(wanted))
        files, params = [], {}
        for element, slot in zip(given, wanted, strict=False):
            file = {"name": slot.name, "executable": slot.executable} | self._content(element)
            if not by_template:  # A program may go by the suffix, so the name is kept.
                own = xml.text_of(element, "source") if "sha256" in file else slot.name
                file["name"] = params[slot.name] = own
            files.append(file)
        return files, params

    def _content(self, file: xml.Element) -> Keys:
        mode, name = xml.text_of(file, "mode"), xml.text_of(file, "source")
        if mode == "inline":
            return {"content": file.findtext("source") or ""}
        if mode not in _STAGED:
            text = _("The mode “%(mode)s” is not supported. Upload the file, and use local_staged.")
            raise Refusal("not_supported", text, mode=mode[:40])
        if physical.check_name(name) not in self._hashes and self._need_files:
            raise missing_file(name)
        return {"sha256": self._hashes.get(name, "0" * 64)}
