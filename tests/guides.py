"""Following a guide in docs/ to the letter, against a `tests.e2e.site.Site`.

A fenced block with ``title="NAME"`` after its language is a file to save, and a block of ``sh``
is commands to run. Any other block is only for readers.
"""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"

_FENCE = re.compile(
    r'^```(?P<language>\w*)(?: title="(?P<name>[^"]+)")?\n(?P<text>.*?)^```$'
    r"|^(?P<level>#+) (?P<heading>[^\n]+)",
    re.MULTILINE | re.DOTALL,
)


class Guide:
    def __init__(self, name):
        self._parts = list(_FENCE.finditer((DOCS / name).read_text()))

    def blocks(self, section=None):
        """Those under a heading and its subheadings, or all."""
        level = None if section else 0
        for part in self._parts:
            if not part["heading"]:
                yield from [part] if level is not None else []
            elif part["heading"] == section:
                level = len(part["level"])
            elif level and len(part["level"]) <= level:
                return
        assert level is not None, f"The guide has no heading {section!r}."

    def follow(self, site, token, folder, section=None):
        """Save the files and run the commands in ``folder``, and return what they printed."""
        folder.mkdir(parents=True, exist_ok=True)
        login, printed = {"BATCHYARD_URL": site.url, "BATCHYARD_TOKEN": token}, ""
        for block in self.blocks(section):
            if block["name"]:
                path = folder / block["name"]
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(block["text"])
            elif block["language"] == "sh":
                command = ["bash", "-eo", "pipefail", "-c", block["text"]]
                printed += site.run(command, cwd=folder, env=login).stdout
        return printed
