"""Finding a site's pages as a reader would, by following its links."""

import re
from collections import deque
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urldefrag, urljoin, urlsplit

NO_PAGE = re.compile(
    r"^/(api|static)/|\.(zip|csv|json|po)$|/files/\d+/|/(logout|history|download)/"
)


class _Links(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        if tag == "a" and (address := dict(attrs).get("href")):
            self.found.append(address)


def shape(address):
    """What addresses of one kind share: no ids, and only the names in the query."""
    parts = urlsplit(address)
    names = sorted({name for name, _value in parse_qsl(parts.query, keep_blank_values=True)})
    path = re.sub(r"/\d+(?=/)|(?<=^/translations)/[\w-]+", "/N", parts.path)
    return path + "?" * bool(names) + "&".join(names)


def crawl(fetch, starts, seen):
    """Yield the address and response of ``starts``, and of a page of each shape not yet ``seen``.

    Links are followed only from pages without a query, since filters combine without end.
    """
    queue = deque(starts)
    seen.update(map(shape, starts))
    while queue:
        address = queue.popleft()
        response = fetch(address)
        yield address, response
        if "html" not in response.headers.get("Content-Type", "") or "?" in address:
            continue
        for link in _Links(response.text).found:
            parts = urlsplit(target := urldefrag(urljoin(address, link)).url)
            if not (parts.scheme or NO_PAGE.search(parts.path) or shape(target) in seen):
                seen.add(shape(target))
                queue.append(target)
