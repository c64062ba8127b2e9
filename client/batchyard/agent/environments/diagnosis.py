"""What the log of a failed build says of its cause."""

import re

from batchyard.blueprints import BuildFailure

_OWN_TROUBLE = re.compile(
    r"no space left|quota exceeded|cannot allocate memory|^bwrap: "
    r"|connection (?:refused|reset|broken|error)|network is unreachable|timed out|timeout was"
    r"|dns error|name resolution|(?:could not|couldn't) (?:resolve|connect)|failed to connect"
    r"|error sending request|request failed after|tunnel error|proxyerror|certificate verif"
    r"|invalid peer certificate|\b(?:401 unauthorized|403 forbidden|429 too many)"
    r"|server error|too many 5\d\d error|no interpreter found|ensurepip is not",
    re.IGNORECASE | re.MULTILINE,
)
_NAME = r"[A-Za-z0-9_][\w.-]*"
_MISSING = (
    rf"[Bb]ecause ({_NAME}) was not found in the",  # uv
    rf"there (?:is no version|are no versions) of ({_NAME}(?:={{2,3}}[\w.+!]*\w)?)",
    rf"No matching distribution found for ({_NAME}(?:={{2,3}}[\w.+!]*\w)?)",  # pip
    rf"─ ({_NAME}(?: ==?\d[\w.*]*)?)[^\n,]* does not exist",  # micromamba
)


def of(log: str) -> BuildFailure:
    """To a host that cannot reach its index, every package seems to be missing."""
    if _OWN_TROUBLE.search(log):
        return BuildFailure(log, own_trouble=True)
    names = (name.replace(" ", "") for each in _MISSING for name in re.findall(each, log))
    return BuildFailure(log, list(dict.fromkeys(names)))
