import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(("switch", "summary"), [("", "2 skipped"), ("1", "1 failed, 1 error")])
def test_skips_fail_only_when_ci_says_so(request, tmp_path, switch, summary):
    (tmp_path / "test_one.py").write_text("import pytest\ndef test(): pytest.skip('no tool')")
    (tmp_path / "test_all.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    command = [sys.executable, "-m", "pytest", "-ptests.strict", "--continue-on-collection-errors"]
    env = os.environ | {
        "BATCHYARD_NO_SKIPS": switch,
        "PYTHONPATH": str(request.config.rootpath),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }

    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert summary in done.stdout
