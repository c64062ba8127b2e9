"""Admitting a roster.

A submitter whose username it gives gets its terms at once. Everyone else gets an invitation of
their own, since any account can claim any address, and a volunteer can sign up under any name.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.admission import invitations, roster_file
from scheduler.admission.invitations import Terms
from scheduler.admission.models import Invitation
from scheduler.admission.roster_file import Person
from scheduler.database.sets import chunked
from scheduler.errors import FaultList, Refusal
from scheduler.submitters.models import Submitter

AT_ONCE = 20
"""People in one transaction. On SQLite dispatch waits for each."""


@dataclass(frozen=True)
class Plan:
    places: list[tuple[Person, Submitter | None]]
    """Each person, with their account as it will be if they get the terms at once."""
    ignored: list[str]


def plan(file: BinaryIO, defaults: Terms, *, name: str, encoding: str = "") -> Plan:
    """What admitting would do. It raises every fault at once, and changes nothing."""
    places: list[tuple[Person, Submitter | None]] = []
    first_lines: dict[str, int] = {}
    with FaultList() as faults:
        roster = roster_file.read(file, defaults, faults, name=name, encoding=encoding)
        known = _Known(roster.people)
        for person in roster.people:
            try:
                account = known.account_of(person)
                keys = filter(None, [person.email, person.username.lower()])
                line = min(first_lines.setdefault(key, person.line) for key in keys)
                if line != person.line:
                    text = _("This person is on line %(line)d too. Remove one of the lines.")
                    raise Refusal("duplicate_name", text, line=line)
            except Refusal as refusal:
                faults.add(roster_file.on_line(person.line, refusal))
            else:
                if account and invitations.is_established(account):
                    invitations.apply(person.terms, account)
                    places.append((person, account))
                else:
                    places.append((person, None))
    return Plan(places, roster.ignored)


def admit(plan: Plan, expires_at: datetime, *, actor: Submitter) -> list[tuple[Invitation, str]]:
    """Return the new invitations with their secrets. If it is cut short, it can be repeated."""
    issued = []
    for places in chunked(plan.places, AT_ONCE):
        with transaction.atomic():
            for person, account in places:
                if account:
                    terms = Invitation(**person.terms.as_invitation())
                    invitations.admit(account, terms, actor=actor)
                else:
                    issued.append(_invite(person, expires_at, actor))
    return issued


def _invite(person: Person, expires_at: datetime, actor: Submitter) -> tuple[Invitation, str]:
    """It replaces the person's unused invitation to the same group."""
    who = {"email": person.email, "username": person.username}
    names = {"first_name": person.first_name, "last_name": person.last_name}
    new, secret = invitations.issue(
        person.terms, expires_at, actor=actor, max_uses=1, **who, **names
    )
    earlier = Invitation.objects.filter(**who, group=new.group, members=None, revoked_at=None)
    earlier.exclude(pk=new.pk).update(revoked_at=timezone.now())
    return new, secret


class _Known:
    """The accounts that have any of the roster's names or addresses."""

    def __init__(self, people: list[Person]) -> None:
        names = {person.username.lower() for person in people}
        typed = {person.username for person in people}  # SQLite lowers only ASCII.
        emails = {person.email for person in people} - {""}
        accounts = Submitter.objects.alias(name=Lower("username"), address=Lower("email"))
        self._by_name: dict[str, Submitter] = {}
        self._by_email: dict[str, list[Submitter]] = defaultdict(list)
        for account in accounts.filter(
            Q(name__in=names) | Q(username__in=typed) | Q(address__in=emails)
        ):
            self._by_name[account.username.lower()] = account
            if account.email:
                self._by_email[account.email.lower()].append(account)

    def account_of(self, person: Person) -> Submitter | None:
        if not person.email and not person.username:
            raise Refusal("invalid", _("Give an email address or a username."))
        account = self._by_name.get(person.username.lower())
        if account and person.email and account.email.lower() != person.email:
            text = _(
                "The account “%(name)s” has another email address. If it is this person's, "
                "leave the address out. Otherwise choose another username."
            )
            raise Refusal("duplicate_name", text, name=account.username)
        # Nobody can sign up with the address of a deactivated account.
        meant = [account] if account else self._by_email[person.email]
        if meant and not any(each.is_active for each in meant):
            text = _("The account “%(name)s” is deactivated. Reactivate it, or remove the line.")
            raise Refusal("wrong_state", text, name=meant[0].username)
        return account
