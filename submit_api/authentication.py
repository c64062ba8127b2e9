from django.utils.translation import gettext_lazy as _

from scheduler.http.bearer import BearerAuthentication
from scheduler.submitters import accounts
from scheduler.submitters.models import ApiToken, Submitter


class TokenAuthentication(BearerAuthentication):
    scheme_name = "apiToken"
    refusal = _("The API token is unknown or revoked. Make one on the portal's API tokens page.")

    def identify(self, secret: str) -> tuple[Submitter, ApiToken] | None:
        token = accounts.token_for(secret)
        return (token.submitter, token) if token else None
