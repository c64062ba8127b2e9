from django.contrib import admin

from portal.admin.languages import InEachLanguage
from scheduler.site.models import Article


@admin.register(Article)
class ArticleAdmin(InEachLanguage):
    list_display = ["title", "published_at", "public"]
    ordering = ["-published_at"]
    translated_fields = ["title", "text"]
    own_fields = ["published_at", "public"]
