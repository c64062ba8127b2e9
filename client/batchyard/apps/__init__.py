"""Starting a new app."""

import re
from pathlib import Path

_TEMPLATE = Path(__file__).parent / "scaffold"


def scaffold(folder: Path) -> None:
    """Write a small working app, named after the folder, which must be new or empty."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(folder)
    name = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-")[:60] or "my-app"
    for template in (path for path in _TEMPLATE.iterdir() if path.is_file()):
        text = template.read_text(encoding="utf-8").replace("APP-NAME", name)
        (folder / template.name).write_text(text, encoding="utf-8")
