"""Which host a BOINC client is. All of an owner's clients have the same key."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from scheduler.boinc.requests import Request
from scheduler.credentials import digest_of
from scheduler.database.prepared import prepared
from scheduler.errors import Forbidden
from scheduler.hosts import enrolling
from scheduler.hosts.models import Client, EnrolmentToken, Host, Standing
from scheduler.policy.matching import POOLS


@prepared
def _token_with(digest: str) -> QuerySet[EnrolmentToken]:
    return EnrolmentToken.objects.filter(digest=digest, revoked_at=None).select_related("owner")


@prepared
def _numbered(pk: int) -> QuerySet[Host]:
    return Host.objects.filter(pk=pk, client=Client.BOINC).select_related("token")


def token_for(key: str) -> EnrolmentToken:
    token = next(iter(_token_with(digest_of(key))), None)
    if not token or (token.owner and not token.owner.is_active):
        text = _(
            "The account key is unknown or revoked. "
            "Remove this project from BOINC, and add it again with a new key."
        )
        raise Forbidden("bad_key", text)
    return token


def known(token: EnrolmentToken, request: Request) -> Host | None:
    if not request.host_id:  # It has just attached, perhaps not for the first time.
        same = _with_cpid(cpid) if (cpid := request.computer.cpid) else []
        host = _opened_by(token, same)
        return host and _admitted(host)
    host = _opened_by(token, _numbered(request.host_id))
    # A lower number comes from a copy of the client's folder, on another computer.
    return host if host and request.seqno >= _admitted(host).boinc_seqno else None


def _with_cpid(cpid: str) -> QuerySet[Host]:
    hosts = Host.objects.filter(Q(revoked_at=None) | Q(standing=Standing.BANNED), boinc_cpid=cpid)
    return hosts.filter(client=Client.BOINC).select_related("token").order_by("-pk")


def may_serve(token: EnrolmentToken, pool: str) -> bool:
    """The key is a client's only credential, so it brings no work of a pool nearer than its own."""
    return POOLS.index(pool) >= POOLS.index(token.pool)


def _opened_by(token: EnrolmentToken, hosts: Iterable[Host]) -> Host | None:
    """An owner may have replaced their key. One for a farther pool opens no host of a nearer."""
    for host in hosts:
        if not may_serve(token, host.pool):
            continue
        same_owner = token.owner_id and host.owner_id == token.owner_id
        if host.token == token or (same_owner and host.token and host.token.pool == token.pool):
            return host
    return None


def _admitted(host: Host) -> Host:
    if host.standing == Standing.BANNED:
        raise enrolling.ban_notice()
    if host.revoked_at:
        text = _("This host was revoked. To join again, remove this project and add it anew.")
        raise Forbidden("host_revoked", text)
    return host


def enrol(token: EnrolmentToken, request: Request) -> Host:
    computer = request.computer
    fields = {"client": Client.BOINC, "targets": " ".join(computer.targets)}
    return enrolling.enrol(token, computer.machine, **fields)[0]


def noted(host: Host, token: EnrolmentToken, request: Request) -> dict[str, object]:
    """The columns that follow from a request."""
    computer, is_known = request.computer, request.host_id == host.pk
    return {
        "token": token,
        "targets": " ".join(computer.targets),
        "trouble": computer.trouble,
        # Told its number, a client counts from 0. If it had another, it also takes a new cpid.
        "boinc_seqno": request.seqno if is_known else 0,
        "boinc_cpid": computer.cpid if is_known or not request.host_id else "",
    }
