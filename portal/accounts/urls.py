"""Only those of allauth's routes that the site uses, under the names that allauth looks for."""

from allauth.account import views as allauth
from allauth.socialaccount import views as providers
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path, re_path

from portal.accounts import joining
from portal.accounts.views import Login, Signup, deferred, of_provider, reset_password
from portal.views import account

_password_reset = [
    path("", reset_password, name="account_reset_password"),
    path("sent/", allauth.password_reset_done, name="account_reset_password_done"),
    path(
        "done/", allauth.password_reset_from_key_done, name="account_reset_password_from_key_done"
    ),
    re_path(
        r"^(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
        allauth.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
]

_two_factor = [
    path(route, deferred(f"mfa.{module}.views.{view}"), name=f"mfa_{view}")
    for route, module, view in [
        ("", "base", "index"),
        ("confirm/", "base", "reauthenticate"),
        ("on/", "totp", "activate_totp"),
        ("off/", "totp", "deactivate_totp"),
        ("codes/", "recovery_codes", "view_recovery_codes"),
        ("codes/new/", "recovery_codes", "generate_recovery_codes"),
        ("codes/download/", "recovery_codes", "download_recovery_codes"),
    ]
]

_signing_in = [
    path("", Login.as_view(), name="login"),
    path("", Login.as_view(), name="account_login"),
    path(
        "code/",
        login_not_required(deferred("mfa.base.views.authenticate")),
        name="mfa_authenticate",
    ),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("cancelled/", providers.login_cancelled, name="socialaccount_login_cancelled"),
    path("google/", of_provider("google", "oauth2_login"), name="google_login"),
    path("google/callback/", of_provider("google", "oauth2_callback"), name="google_callback"),
    path(
        "oidc/<slug:provider_id>/",
        of_provider("openid_connect", "login"),
        name="openid_connect_login",
    ),
    path(
        "oidc/<slug:provider_id>/callback/",
        of_provider("openid_connect", "callback"),
        name="openid_connect_callback",
    ),
]

urlpatterns = [
    path("login/", include(_signing_in)),
    path("logout/", allauth.logout, name="logout"),
    path("logout/", allauth.logout, name="account_logout"),
    path("signup/", Signup.as_view(), name="account_signup"),
    path("signup/provider/", providers.signup, name="socialaccount_signup"),
    path("join/", joining.join, name="join"),
    path("join/<slug:secret>/", joining.follow, name="invitation"),
    path("password/", account.ChangePassword.as_view(), name="password"),
    path("password/reset/", include(_password_reset)),
    path("account/", account.profile, name="profile"),
    path("account/access/", account.ask_for_access, name="access-request"),
    path("account/confirm/", allauth.reauthenticate, name="account_reauthenticate"),
    path("account/providers/", providers.connections, name="socialaccount_connections"),
    path("account/two-factor/", include(_two_factor)),
]
