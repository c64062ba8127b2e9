import pytest

from portal.translating import editing, languages, roles, sources
from tests.factories import make_submitter


@pytest.fixture(autouse=True)
def forget_edits(monkeypatch):
    """The rollback takes a test's edits from the database, and this takes them from memory."""
    monkeypatch.setattr(languages, "_offered", languages.offered())


@pytest.fixture
def translator(admin):
    user = make_submitter("translator")
    roles.appoint(user, actor=admin)
    return user


def message(text, context=""):
    return next(m for m in sources.messages().values() if (m.text, m.context) == (text, context))


@pytest.fixture
def translate(admin):
    def translate(code, text, *forms, context=""):
        editing.translate(languages.offered()[code], message(text, context), forms, actor=admin)

    return translate
