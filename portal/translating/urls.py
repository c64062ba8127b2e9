from django.urls import include, path

from portal.translating import switching, views

_language = [
    path("", views.listing, name="translation"),
    path("django.po", views.export, name="translation-export"),
    path("import/", views.take_in, name="translation-import"),
    path("remove/", views.remove_language, name="translation-remove"),
    path("strings/<slug:digest>/", views.edit, name="translation-string"),
]

urlpatterns = [
    path("language/", switching.set_language, name="set-language"),
    path("translations/", views.index, name="translations"),
    path("translations/new-language/", views.add_language, name="translation-add"),
    path("translations/<slug:code>/", include(_language)),
    path("translators/", views.appoint, name="translator-appoint"),
    path("translators/<int:pk>/dismiss/", views.dismiss, name="translator-dismiss"),
]
