"""Laying out a job's folder before it starts."""

import hashlib
from collections.abc import Iterator

from msgspec.structs import replace

from batchyard.agent.attempt import Task
from batchyard.agent.cache import Cache, create
from batchyard.agent.entries import Loan
from batchyard.agent.errors import Failed
from batchyard.agent.processes import Processes
from batchyard.agent.runners.base import own_program
from batchyard.names import is_glob, is_sha256, matches, path_fault
from batchyard.wire import Assignment, InputFile, Outcome, Resuming


def lay_out(task: Task, cache: Cache, processes: Processes) -> Iterator[Loan]:
    """Make the folders and place the inputs, yielding each loan as it is made."""
    attempt, assignment = task.attempt, task.assignment
    _check(assignment)
    attempt.job_folder.mkdir(parents=True)
    attempt.tmp_folder.mkdir()
    program = own_program(assignment)
    saved = {file.name: file for file in _resuming(assignment).files}
    try:
        for folder in _folders(assignment):
            (attempt.job_folder / folder).mkdir(parents=True, exist_ok=True)
        for file in [*saved.values(), *(f for f in assignment.files if f.name not in saved)]:
            wanted = replace(file, executable=True) if file.name == program else file
            if file.name in saved:
                cache.bypass(attempt, wanted, attempt.job_folder / file.name)
            elif file.name in task.in_place:
                continue
            elif loan := _place(task, wanted, cache, processes):
                yield loan
    except (FileExistsError, NotADirectoryError) as error:
        name = str(error.filename).removeprefix(f"{attempt.job_folder}/")
        raise Failed(Outcome.NOT_STARTED, f"{name}: two files or folders have this name") from None


def _check(assignment: Assignment) -> None:
    if not assignment.command:
        raise Failed(Outcome.NOT_STARTED, "The command is empty.")
    for file in (*assignment.files, *_resuming(assignment).files):
        if path_fault(file.name) or not is_sha256(file.sha256):
            raise Failed(Outcome.NOT_STARTED, f"{file.name}: not a safe name for an input")
    for pattern in (*assignment.outputs, *_resuming(assignment).patterns):
        if path_fault(pattern.removesuffix("/")):
            raise Failed(Outcome.BAD_OUTPUT_NAME, pattern)


def _folders(assignment: Assignment) -> set[str]:
    resuming = _resuming(assignment)
    parents = {file.name.rpartition("/")[0] for file in (*assignment.files, *resuming.files)}
    outputs = {name.rpartition("/")[0] for name in (*assignment.outputs, *resuming.patterns)}
    return (parents | {folder for folder in outputs if not is_glob(folder)}) - {""}


def _resuming(assignment: Assignment) -> Resuming:
    return assignment.resuming or Resuming([], 0)


def _place(task: Task, file: InputFile, cache: Cache, processes: Processes) -> Loan | None:
    target, may_link = processes.placement(task, file)
    # A job writes to the first of its checkpoint files, which may come as an input.
    patterns = _resuming(task.assignment).patterns
    may_link &= not any(matches(file.name, name) for name in patterns if not is_glob(name))
    content = task.contents.get(file.sha256)
    if content is None or hashlib.sha256(content).hexdigest() != file.sha256:
        return cache.place(task.attempt, file, target, may_link=may_link)
    create(target, content, executable=file.executable)
    return None
