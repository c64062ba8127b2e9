from tests.trust.conftest import hosts, submit

__all__ = ["hosts", "submit"]
