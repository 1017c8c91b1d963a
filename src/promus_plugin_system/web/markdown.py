"""HTML as markdown: `python markdown.py URL [ENCODING]`, from standard input to standard output.

It is a program of its own because a hostile page can keep the parser busy for hours.
"""

import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

_UNREAD = ("script", "style", "noscript", "template", "svg", "iframe")


def to_markdown(content: bytes, url: str, encoding: str | None = None) -> str:
    """`encoding` is the server's. Without it, the page's own declaration counts."""
    page = BeautifulSoup(content, "lxml", from_encoding=encoding)
    for element in page.find_all(_UNREAD):
        element.clear()
    for element in page.find_all(("a", "img", "video")):
        for attribute in element.attrs.keys() & {"href", "src"}:
            target = str(element[attribute])
            with suppress(ValueError):
                element[attribute] = "" if target.startswith("data:") else urljoin(url, target)
    converter = MarkdownConverter(heading_style="ATX", bullets="-", escape_underscores=False)
    try:
        return converter.convert_soup(page).strip()
    except RecursionError:
        return page.get_text("\n", strip=True)


if __name__ == "__main__":
    markdown = to_markdown(sys.stdin.buffer.read(), *sys.argv[1:])
    sys.stdout.buffer.write(markdown.encode(errors="replace"))
