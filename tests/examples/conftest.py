import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from scheduler.apps import manifest


class Example:
    """An app's hooks and command, with no server."""

    def __init__(self, folder, scratch):
        self.folder, self._scratch = folder, scratch
        self.manifest = manifest.read(folder)
        self.hooks = SimpleNamespace(**runpy.run_path(str(folder / "hooks.py")))
        self.defaults = {
            p.name: p.typed(p.default) for p in self.manifest["params"] if not p.required
        }

    def run(self, job):
        """Run a job as a host would, and return its outputs by name."""
        home = self._scratch / "jobs" / job.name
        home.mkdir(parents=True)
        own = {name: self.folder / name for name in self.manifest["files"]}
        for name, path in (own | job.files).items():
            shutil.copy(path, home / name)
        # -S leaves only the standard library to import.
        subprocess.run([sys.executable, "-S", *self.manifest["command"][1:]], cwd=home, check=True)
        return {name: home / name for name in self.manifest["outputs"]}


@pytest.fixture
def example(request, tmp_path):
    """The app in the test module's ``FOLDER``."""
    return Example(request.module.FOLDER, tmp_path)
