import io

import pytest
from django.core.management import call_command


@pytest.fixture
def manage(site):
    """Run a command in this process, and return the lines that it printed."""

    def run(*args):
        call_command(*map(str, args), stdout=(printed := io.StringIO()))
        return printed.getvalue().splitlines()

    return run
