from django.contrib import admin

from portal.admin.base import yes_or_no
from portal.admin.languages import InEachLanguage
from scheduler.site.models import Article


@admin.register(Article)
class ArticleAdmin(InEachLanguage):
    list_display = ["title", "published_at", yes_or_no(Article, "public")]
    ordering = ["-published_at"]
    translated_fields = ["title", "text"]
    own_fields = ["published_at", "public"]
