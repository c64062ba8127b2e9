from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from portal.views import account

urlpatterns = [
    path("login/", LoginView.as_view(template_name="account/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("password/", account.ChangePassword.as_view(), name="password"),
]
