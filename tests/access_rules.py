"""Who may use each route. tests/test_access.py tries every row.

The owner's batch is shared with the reader read-only, and with the teammate in full.
The outsider is also a translator, which must open nothing else to them.
"""

from enum import Enum

SESSIONS = {"owner", "teammate", "reader", "outsider", "admin"}
API_TOKENS = {"owner's token", "outsider's token"}
HOSTS = {"host", "other host"}
EVERYONE = {"anonymous", "enrolment token"} | SESSIONS | API_TOKENS | HOSTS
OWNER, GROUPS = {"owner", "owner's token"}, {"teammate", "reader"}
STRANGERS = {"outsider", "outsider's token", "admin"}


class Rule(Enum):
    """Who gets in, and who is told that there is no such thing. The rest are turned away."""

    PUBLIC = (EVERYONE, set())
    PUBLIC_REST = ({"anonymous"} | SESSIONS | API_TOKENS, set())
    NOTHING_THERE = (set(), EVERYONE)
    PAGE = (SESSIONS, set())
    OWN_PAGE = ({"owner"}, SESSIONS - {"owner"})
    MANAGED_PAGE = ({"owner", "teammate"}, {"reader", "outsider", "admin"})
    SHARED_PAGE = ({"owner"} | GROUPS, {"outsider", "admin"})
    OWN_OR_ADMINS_PAGE = ({"owner", "admin"}, {"outsider"} | GROUPS)
    FRESH_SIGN_IN = (set(), set())  # Nobody here has just typed their password.
    WITH_SECOND_FACTOR = (set(), SESSIONS)  # And nobody has one.
    TRANSLATING = ({"outsider", "admin"}, set())
    REST = (SESSIONS | API_TOKENS, set())
    OWN_REST = (OWNER, STRANGERS | GROUPS)
    OWNERS_REST = (OWNER, STRANGERS)
    SHARED_REST = (OWNER | GROUPS, STRANGERS)
    # The dataset is the reader's group's.
    DATASET_PAGE = ({"owner", "reader"}, {"teammate", "outsider", "admin"})
    DATASET_REST = (OWNER | {"reader"}, STRANGERS | {"teammate"})
    ENROLLING = ({"enrolment token"}, set())
    HOST = (HOSTS, set())
    HOST_BY_BODY = (set(), HOSTS)  # It must name an attempt of its own, as tests/relays does.
    OWN_ATTEMPT = ({"host"}, {"other host"})
    ADMIN = ({"admin"}, set())
    ADMINS_TOKEN = ({"admin's token"}, set())  # tests/operations tries one.

    def expected(self, who, method):
        let_in, not_found = self.value
        if self in (Rule.SHARED_REST, Rule.DATASET_REST) and who == "reader" and method != "GET":
            return "turned away"
        return "let in" if who in let_in else "not found" if who in not_found else "turned away"


BATCH, API_BATCH = {"pk": "batch"}, {"id": "batch"}
ATTEMPT = {"attempt": "attempt", "sha256": "sha256"}
BROADCAST = {"id": "broadcast"}
LANGUAGE = {"code": "language"}
WAYS_IN = [
    *("account_login", "account_signup", "account_inactive", "join", "mfa_authenticate"),
    *("account_reset_password", "account_reset_password_done"),
    *("account_reset_password_from_key_done", "socialaccount_signup"),
    "socialaccount_login_cancelled",
]

# A route's rule, the methods to try, and the attributes of `things` that fill its address.
RULES = {
    "healthz": (Rule.PUBLIC, "GET", {}),
    "readyz": (Rule.PUBLIC, "GET", {}),
    "metrics": (Rule.ADMINS_TOKEN, "GET", {}),
    "login": (Rule.PUBLIC, "GET", {}),
    "password": (Rule.PAGE, "GET", {}),
    "batch-list": (Rule.PAGE, "GET", {}),
    "home": (Rule.PUBLIC, "GET", {}),
    "app-list": (Rule.PAGE, "GET", {}),
    "pipeline-new": (Rule.PAGE, "POST", {}),
    "batch-new": (Rule.PAGE, "POST", {"app": "app"}),
    "batch-detail": (Rule.SHARED_PAGE, "GET", BATCH),
    "batch-pause": (Rule.MANAGED_PAGE, "POST", BATCH),
    "batch-resume": (Rule.MANAGED_PAGE, "POST", BATCH),
    "batch-cancel": (Rule.MANAGED_PAGE, "POST", BATCH),
    "batch-close": (Rule.MANAGED_PAGE, "GET POST", BATCH),
    "batch-retry": (Rule.MANAGED_PAGE, "GET POST", BATCH),
    "batch-proceed": (Rule.MANAGED_PAGE, "POST", BATCH),
    "batch-keep": (Rule.MANAGED_PAGE, "POST", BATCH),
    "batch-extend": (Rule.MANAGED_PAGE, "POST", BATCH),
    "batch-first": (Rule.OWN_PAGE, "POST", BATCH),
    "batch-delete": (Rule.MANAGED_PAGE, "POST", BATCH),
    "batch-outputs": (Rule.SHARED_PAGE, "GET", BATCH),
    "batch-provenance": (Rule.SHARED_PAGE, "GET", BATCH),
    "batch-results": (Rule.SHARED_PAGE, "GET", BATCH),
    "batch-package": (Rule.MANAGED_PAGE, "POST", BATCH),
    "batch-file": (Rule.SHARED_PAGE, "GET", BATCH | {"file": "file"}),
    "package-zip": (Rule.SHARED_PAGE, "GET", BATCH | {"number": "package"}),
    "job-find": (Rule.SHARED_PAGE, "GET", BATCH),
    "job-detail": (Rule.SHARED_PAGE, "GET", BATCH | {"index": "job_index"}),
    "usage": (Rule.PAGE, "GET", {}),
    "upload-delete": (Rule.OWN_PAGE, "POST", {"pk": "upload"}),
    "share": (Rule.PAGE, "GET", {}),
    "notices": (Rule.PAGE, "GET", {}),
    "hosts": (Rule.PAGE, "GET", {}),
    "pool-rules": (Rule.PAGE, "GET", {}),
    "host-detail": (Rule.PAGE, "GET", {"pk": "host"}),
    "host-add": (Rule.PAGE, "POST", {}),
    "host-preferences": (Rule.OWN_OR_ADMINS_PAGE, "GET POST", {"pk": "host"}),
    "host-revoke": (Rule.OWN_OR_ADMINS_PAGE, "POST", {"pk": "host"}),
    "enrolment-token-revoke": (Rule.OWN_OR_ADMINS_PAGE, "POST", {"pk": "enrolment_token"}),
    "volunteering": (Rule.PUBLIC, "GET", {}),
    "volunteer-key": (Rule.PAGE, "POST", {}),
    "volunteer-key-replace": (Rule.PAGE, "POST", {}),
    "volunteer-work": (Rule.PAGE, "POST", {}),
    "volunteer-limits": (Rule.PAGE, "POST", {}),
    "boinc-project-config": (Rule.PUBLIC, "GET", {}),
    "boinc-lookup-account": (Rule.PUBLIC, "GET", {}),
    "boinc-create-account": (Rule.PUBLIC, "GET", {}),
    "tokens": (Rule.PAGE, "GET", {}),
    "token-revoke": (Rule.OWN_PAGE, "POST", {"pk": "token"}),
    "quota-request": (Rule.PAGE, "GET", {}),
    "batch-again": (Rule.SHARED_PAGE, "GET", BATCH),
    "batch-sharing": (Rule.OWN_PAGE, "GET POST", BATCH),
    "batch-unshare": (Rule.OWN_PAGE, "POST", BATCH | {"group": "group"}),
    "dataset-list": (Rule.PAGE, "GET", {}),
    "dataset-new": (Rule.PAGE, "GET POST", {}),
    "dataset": (Rule.DATASET_PAGE, "GET", {"pk": "dataset"}),
    "dataset-delete": (Rule.OWN_PAGE, "GET POST", {"pk": "dataset"}),
    "webhooks": (Rule.PAGE, "GET", {}),
    "webhook": (Rule.OWN_PAGE, "GET", {"pk": "webhook"}),
    "webhook-test": (Rule.OWN_PAGE, "POST", {"pk": "webhook"}),
    "webhook-remove": (Rule.OWN_PAGE, "POST", {"pk": "webhook"}),
    "set-language": (Rule.PUBLIC, "POST", {}),
    "translations": (Rule.TRANSLATING, "GET", {}),
    "translation": (Rule.TRANSLATING, "GET", LANGUAGE),
    "translation-string": (Rule.TRANSLATING, "GET POST", LANGUAGE | {"digest": "string"}),
    "translation-export": (Rule.TRANSLATING, "GET", LANGUAGE),
    "translation-import": (Rule.TRANSLATING, "POST", LANGUAGE),
    "translation-add": (Rule.TRANSLATING, "POST", {}),
    "translation-remove": (Rule.ADMIN, "POST", LANGUAGE),
    "translator-appoint": (Rule.ADMIN, "POST", {}),
    "translator-dismiss": (Rule.ADMIN, "POST", {"pk": "translator"}),
    "profile": (Rule.PAGE, "GET POST", {}),
    "access-request": (Rule.PAGE, "GET", {}),
    "logout": (Rule.PUBLIC, "GET", {}),
    "account_logout": (Rule.PUBLIC, "GET", {}),
    "account_reauthenticate": (Rule.PAGE, "GET", {}),
    "socialaccount_connections": (Rule.PAGE, "GET", {}),
    "mfa_index": (Rule.PAGE, "GET", {}),
    "mfa_reauthenticate": (Rule.PAGE, "GET", {}),
    "mfa_activate_totp": (Rule.FRESH_SIGN_IN, "GET", {}),
    "mfa_generate_recovery_codes": (Rule.FRESH_SIGN_IN, "GET", {}),
    "mfa_deactivate_totp": (Rule.WITH_SECOND_FACTOR, "GET", {}),
    "mfa_view_recovery_codes": (Rule.WITH_SECOND_FACTOR, "GET", {}),
    "mfa_download_recovery_codes": (Rule.WITH_SECOND_FACTOR, "GET", {}),
    **{name: (Rule.PUBLIC, "GET", {}) for name in WAYS_IN},
    "invitation": (Rule.PUBLIC, "GET", {"secret": "invitation"}),
    "account_reset_password_from_key": (Rule.PUBLIC, "GET", {"uidb36": "batch", "key": "app"}),
    # No provider is set up here. tests/accounts has sites with one.
    "google_login": (Rule.NOTHING_THERE, "GET", {}),
    "google_callback": (Rule.NOTHING_THERE, "GET", {}),
    "openid_connect_login": (Rule.NOTHING_THERE, "GET", {"provider_id": "app"}),
    "openid_connect_callback": (Rule.NOTHING_THERE, "GET", {"provider_id": "app"}),
    "api:events": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:failures": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:relays": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:environment": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:pipeline": (Rule.SHARED_REST, "GET", {"id": "pipeline"}),
    "api:trial": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:log": (Rule.SHARED_REST, "GET", API_BATCH | {"attempt": "attempt_id"}),
    "api:batch-sharing": (Rule.OWNERS_REST, "POST DELETE", API_BATCH),
    "api:quota-request": (Rule.REST, "POST", {}),
    "api:datasets": (Rule.REST, "GET POST", {}),
    "api:dataset": (Rule.DATASET_REST, "GET DELETE", {"id": "dataset"}),
    "api:dataset-files": (Rule.DATASET_REST, "POST", {"id": "dataset"}),
    "api:dataset-version": (
        Rule.DATASET_REST,
        "GET DELETE",
        {"id": "dataset", "number": "version"},
    ),
    "api:broadcasts": (Rule.REST, "GET POST", {}),
    "api:broadcast": (Rule.OWN_REST, "GET DELETE", BROADCAST),
    "api:broadcast-hosts": (Rule.OWN_REST, "GET", BROADCAST),
    "api:broadcast-relays": (Rule.OWN_REST, "GET", BROADCAST),
    "api:webhooks": (Rule.REST, "GET POST", {}),
    "api:webhook": (Rule.OWN_REST, "GET DELETE", {"id": "webhook"}),
    "api:deliveries": (Rule.OWN_REST, "GET POST", {"id": "webhook"}),
    "api:schema": (Rule.PUBLIC_REST, "GET", {}),
    "api:docs": (Rule.PUBLIC_REST, "GET", {}),
    "api:no-such-route": (Rule.NOTHING_THERE, "GET", {}),
    "api:me": (Rule.REST, "GET", {}),
    "api:share": (Rule.REST, "GET", {}),
    "api:apps": (Rule.REST, "GET", {}),
    "api:app": (Rule.REST, "GET", {"name": "app"}),
    "api:hosts": (Rule.REST, "GET", {}),
    "api:uploads": (Rule.REST, "POST", {}),
    "api:upload": (Rule.OWN_REST, "HEAD PATCH DELETE", {"id": "upload"}),
    "api:batches": (Rule.REST, "GET POST", {}),
    "api:preview": (Rule.REST, "POST", {}),
    "api:batch": (Rule.SHARED_REST, "GET DELETE", API_BATCH),
    "api:batch-proceed": (Rule.SHARED_REST, "POST", API_BATCH),
    "api:batch-pause": (Rule.SHARED_REST, "POST", API_BATCH),
    "api:batch-resume": (Rule.SHARED_REST, "POST", API_BATCH),
    "api:batch-cancel": (Rule.SHARED_REST, "POST", API_BATCH),
    "api:batch-close": (Rule.SHARED_REST, "POST", API_BATCH),
    "api:rounds": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:timing": (Rule.SHARED_REST, "GET POST", API_BATCH),
    "api:round-times": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:round-preview": (Rule.OWNERS_REST, "POST", API_BATCH),
    "api:batch-retry": (Rule.SHARED_REST, "POST", API_BATCH),
    "api:batch-keep": (Rule.SHARED_REST, "POST", API_BATCH),
    "api:batch-extend": (Rule.SHARED_REST, "POST", API_BATCH),
    "api:batch-priority": (Rule.OWNERS_REST, "POST", API_BATCH),
    "api:batch-why": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:jobs": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:job": (Rule.SHARED_REST, "GET", API_BATCH | {"name": "job_name"}),
    "api:results": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:batch-file": (Rule.SHARED_REST, "GET", API_BATCH | {"file": "file"}),
    "api:outputs-zip": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:provenance": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:results-csv": (Rule.SHARED_REST, "GET", API_BATCH),
    "api:packages": (Rule.SHARED_REST, "GET POST", API_BATCH),
    "api:package-zip": (Rule.SHARED_REST, "GET", API_BATCH | {"number": "package"}),
    "boinc-scheduler": (Rule.PUBLIC, "POST", {}),  # The key is in the body.
    # The ticket is in the address. tests/boinc/test_transfers.py tries those.
    "boinc-download": (Rule.NOTHING_THERE, "GET", {"sha256": "sha256"}),
    "boinc-upload": (Rule.PUBLIC, "POST", {"slot": "job_index"}),
    "dispatch:schema": (Rule.PUBLIC, "GET", {}),
    "dispatch:enrol": (Rule.ENROLLING, "POST", {}),
    "dispatch:demand": (Rule.ENROLLING, "POST", {}),
    "dispatch:stage": (Rule.OWN_ATTEMPT, "POST", {"attempt": "attempt"}),
    "dispatch:checkpoint": (Rule.OWN_ATTEMPT, "POST", {"attempt": "attempt"}),
    "dispatch:environment": (Rule.OWN_ATTEMPT, "POST", {"attempt": "attempt"}),
    "dispatch:join": (Rule.HOST_BY_BODY, "POST", {}),
    "dispatch:relay-report": (Rule.HOST, "POST", {"relay": "relay"}),
    "dispatch:sync": (Rule.HOST, "POST", {}),
    "dispatch:wait": (Rule.HOST, "GET", {}),
    "dispatch:input": (Rule.OWN_ATTEMPT, "GET", ATTEMPT),
    "dispatch:output": (Rule.OWN_ATTEMPT, "PUT", ATTEMPT),
    "dispatch:transfer": (Rule.OWN_ATTEMPT, "POST", ATTEMPT),
    "dispatch:broadcasts": (Rule.HOST, "GET", {}),
    "dispatch:broadcast": (Rule.OWN_ATTEMPT, "GET", BROADCAST),
    "dispatch:broadcast-file": (Rule.OWN_ATTEMPT, "GET", BROADCAST),
    "dispatch:broadcast-stream": (Rule.OWN_ATTEMPT, "GET", BROADCAST),
    "dispatch:broadcast-progress": (Rule.OWN_ATTEMPT, "POST", BROADCAST),
    # These carry their key in the body or the query. tests/boinc/test_submit_access.py tries them.
    "boinc-submit": (Rule.PUBLIC, "POST", {}),
    "boinc-job-file": (Rule.PUBLIC, "POST", {}),
    "boinc-server-status": (Rule.PUBLIC, "GET POST", {}),
    "boinc-output": (Rule.PUBLIC, "GET", {}),
    "boinc-output2": (Rule.PUBLIC, "GET", {}),
    "boinc-output3": (Rule.PAGE, "GET", {}),
    "admin:*": (Rule.ADMIN, "GET", {}),
}
