"""The project's key, and the signatures without which a client runs no program."""

from collections.abc import Collection
from functools import lru_cache

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from scheduler import sealing
from scheduler.apps.models import SCRIPT, App, AppFile, AppVersion
from scheduler.batches.models import UNDER_WAY, Batch
from scheduler.boinc import keys, launcher
from scheduler.boinc.models import ProjectKey
from scheduler.database.prepared import prepared
from scheduler.formats.xml import Markup, tag

_PURPOSE = "BOINC project key"


@prepared
def history() -> QuerySet[ProjectKey]:
    """Oldest first, and empty until a key is first needed."""
    return ProjectKey.objects.order_by("number")


def current() -> ProjectKey:
    return _made()[-1]


def _made() -> list[ProjectKey]:
    if found := history():
        return found
    return [ProjectKey.objects.get_or_create(number=1, defaults=columns_of(keys.generate()))[0]]


def columns_of(private: keys.Private) -> dict[str, str]:
    sealed = sealing.seal(keys.to_pem(private), _PURPOSE)
    return {"public": keys.public_text(private), "sealed": sealed}


def private_half(key: ProjectKey) -> keys.Private | None:
    """None if it is kept off the server, or was sealed under another secret key."""
    pem = sealing.unseal(key.sealed, _PURPOSE)
    return _loaded(pem) if pem else None


_loaded = lru_cache(4)(keys.from_pem)
_signed = lru_cache(10_000)(keys.sign)


def key_for(held_key: str) -> Markup:
    """What brings a client's key up to date. It takes a new one only on the word of its own."""
    if not held_key.strip():
        return tag("code_sign_key", "\n", current().public)
    if not (newer := _newer_than(held_key)):
        return Markup()
    endorsement = tag("code_sign_key_signature", "\n", newer[0].endorsement)
    return Markup(tag("code_sign_key", "\n", newer[0].public) + endorsement)


def knows(held_key: str) -> bool:
    """Whether a client has the key in use, or `key_for` can lead it there."""
    return not held_key.strip() or _newer_than(held_key) is not None


def _newer_than(held_key: str) -> list[ProjectKey] | None:
    made = _made()
    for position, key in enumerate(made, 1):
        if key.public.split() == held_key.split():
            newer = made[position:]
            return newer if all(each.endorsement for each in newer) else None
    return None


def signatures(md5s: Collection[str]) -> dict[str, str]:
    """Of those of the files that are signed, or can be now."""
    key = current()
    if private := private_half(key):
        return {md5: _signed(private, md5) for md5 in md5s}
    return dict(key.signatures.filter(md5__in=md5s).values_list("md5", "text"))


def unsigned() -> dict[AppVersion, dict[str, str]]:
    """For each version that is current or has open batches, the names of such files, by MD5."""
    made = history()
    if not made or private_half(made[-1]):
        return {}
    signed = set(made[-1].signatures.values_list("md5", flat=True))
    lacking = {
        version: {md5: name for md5, name in files.items() if md5 not in signed}
        for version, files in files_in_use().items()
    }
    return {version: files for version, files in lacking.items() if files}


def warning(version: AppVersion) -> str:
    """For an admin, about one that is `unsigned`."""
    text = _(
        "Version %(number)d of %(app)s is not signed, so BOINC clients get none of its jobs. "
        "Run “batchyard-server boinckey sign FILE” with the project's private key."
    )
    return text % {"number": version.number, "app": version.app.name}


def withheld_batches() -> set[int]:
    """Those that no BOINC client is to be given, since it would refuse their program."""
    if not (versions := unsigned()):
        return set()
    return set(_open_batches().filter(version__in=versions).values_list("pk", flat=True))


def _open_batches() -> QuerySet[Batch]:
    return Batch.objects.visible().filter(state__in=UNDER_WAY)


def files_in_use() -> dict[AppVersion, dict[str, str]]:
    """The files that need a signature, in the form of `unsigned`."""
    used = Q(pk__in=App.objects.values("current")) | Q(pk__in=_open_batches().values("version"))
    versions = AppVersion.objects.filter(used).exclude(app__name=SCRIPT).select_related("app")
    md5s = dict(AppFile.objects.filter(version__in=versions).values_list("sha256", "md5"))
    found: dict[AppVersion, dict[str, str]] = {}
    for version in versions.order_by("app__name", "number"):
        files = found[version] = {}
        for program in version.definition.programs:
            files |= {md5s[file.sha256]: file.name for file in program.files}
            if not program.boinc_api:
                files[launcher.script().md5] = launcher.NAME
    return found
