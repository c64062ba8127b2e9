"""``{name}`` in a command or an output. A value is put in once, and never read again."""

import re
from collections.abc import Iterable

from scheduler.apps.params import Params, as_text

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")


def names_in(templates: Iterable[str]) -> list[str]:
    found = (name for template in templates for name in _TOKEN.findall(template))
    return list(dict.fromkeys(filter(None, found)))


def fill(templates: Iterable[str], params: Params) -> list[str]:
    """Fill each template. A placeholder whose value a hook has yet to give is left as it is."""

    def replace(match: re.Match[str]) -> str:
        return as_text(params.get(match[1], match[0])) if match[1] else match[0][0]

    return [_TOKEN.sub(replace, template) for template in templates]


def literal(text: str) -> str:
    """The template that gives this text, whatever the values."""
    return text.replace("{", "{{").replace("}", "}}")
