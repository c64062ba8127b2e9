"""Saying why a request did not get through."""


def root_cause(error: BaseException) -> str:
    """The system's own words, without the layers that requests and urllib3 wrap around them."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error).strip().rstrip(".")
