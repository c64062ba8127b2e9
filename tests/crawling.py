"""Finding a site's pages as a reader would, by following its links."""

import re
from collections import deque
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urldefrag, urljoin, urlsplit

NO_PAGE = re.compile(r"^/(api|static)/|\.(zip|csv|po)$|/files/\d+/|/logout/")


class _Links(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if tag == "a" and (address := dict(attrs).get("href")):
            self.found.append(address)


def shape(address):
    """What addresses of one kind share: no numbers, and only the names in the query."""
    parts = urlsplit(address)
    names = sorted({name for name, _value in parse_qsl(parts.query, keep_blank_values=True)})
    return re.sub(r"/\d+(?=/)", "/N", parts.path) + "?" * bool(names) + "&".join(names)


def crawl(fetch, starts, kind=shape):
    """Yield the address and response of one page of each ``kind``, and of all of ``starts``.

    Links are followed only from pages without a query, since filters combine without end.
    """
    queue, seen = deque(starts), set(map(kind, starts))
    while queue:
        address = queue.popleft()
        response = fetch(address)
        yield address, response
        if "html" not in response.headers.get("Content-Type", "") or "?" in address:
            continue
        for link in _Links(response.text).found:
            parts = urlsplit(target := urldefrag(urljoin(address, link)).url)
            if not (parts.scheme or NO_PAGE.search(parts.path) or kind(target) in seen):
                seen.add(kind(target))
                queue.append(target)
