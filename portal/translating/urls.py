from django.contrib.auth.decorators import login_not_required
from django.urls import path
from django.views.generic import RedirectView
from django.views.i18n import set_language

urlpatterns = [
    path("language/", login_not_required(set_language), name="set-language"),
    path("translations/", RedirectView.as_view(pattern_name="home"), name="translations"),
]
