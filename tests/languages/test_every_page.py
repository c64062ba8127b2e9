"""Every page that a reader can reach, in the pseudo-language."""

from functools import partial

from django.test import Client

from tests import crawling, showcase
from tests.languages import pseudo


def test_no_page_has_text_that_a_shipped_language_lacks(site):
    starts, unmarked, routes = showcase.build(), {}, set()
    known = [*showcase.TYPED, *pseudo.app_texts()]

    with pseudo.language() as lookups:
        for account, addresses in starts.items():
            client = Client(headers=pseudo.HEADERS)
            if account:
                client.force_login(account)
            for address, response in crawling.crawl(partial(client.get, follow=True), addresses):
                for text in pseudo.unmarked(response, known):
                    unmarked.setdefault(text, address)
                routes.add(response.resolver_match.view_name)

    assert not unmarked, "\n".join(f"{address}: {text}" for text, address in unmarked.items())
    assert not lookups.to_borrow(), "\n".join(lookups.to_borrow())
