"""``{name}`` in a command or an output. A value is put in once, and never read again."""

import re
import shlex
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


def spread(templates: Iterable[str], name: str, paths: list[str]) -> list[str]:
    """Put in paths: each as an argument, or within a longer one, quoted as a shell reads them."""
    paths = [f"./{path}" if path.startswith("-") else path for path in paths]

    def replace(match: re.Match[str]) -> str:
        return literal(shlex.join(paths)) if match[1] == name else match[0]

    def words(template: str) -> Iterable[str]:
        return map(literal, paths) if template == f"{{{name}}}" else [_TOKEN.sub(replace, template)]

    return [word for template in templates for word in words(template)]


def literal(text: str) -> str:
    """The template that gives this text, whatever the values."""
    return text.replace("{", "{{").replace("}", "}}")
