"""Which host a BOINC client is. All of an owner's clients have the same key."""

from django.db.models import Q
from django.utils.translation import gettext as _

from scheduler.boinc.requests import Request
from scheduler.errors import Forbidden
from scheduler.hosts import enrolling
from scheduler.hosts.models import Client, EnrolmentToken, Host, HostQuerySet, Standing


def token_for(key: str) -> EnrolmentToken:
    token = EnrolmentToken.matching(key).select_related("owner").first()
    if not token or (token.owner and not token.owner.is_active):
        text = _(
            "The account key is unknown or revoked. "
            "Remove this project from BOINC, and add it again with a new key."
        )
        raise Forbidden("bad_key", text)
    return token


def known(token: EnrolmentToken, request: Request) -> Host | None:
    theirs, cpid = _hosts_of(token), request.computer.cpid
    if not request.host_id:  # It has just attached, perhaps not for the first time.
        same = theirs.filter(Q(revoked_at=None) | Q(standing=Standing.BANNED), boinc_cpid=cpid)
        host = same.order_by("pk").last() if cpid else None
        return host and _admitted(host)
    host = theirs.filter(pk=request.host_id).first()
    # A lower number comes from a copy of the client's folder, on another computer.
    return host if host and request.seqno >= _admitted(host).boinc_seqno else None


def _hosts_of(token: EnrolmentToken) -> HostQuerySet:
    """An owner may have replaced their key. One for a farther pool opens no host of a nearer."""
    theirs = Q(token=token)
    if token.owner_id:
        theirs |= Q(owner=token.owner_id, token__pool=token.pool)
    return Host.objects.filter(theirs, client=Client.BOINC)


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
