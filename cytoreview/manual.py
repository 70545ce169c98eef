"""The manual's pages, as the window shows and searches them. They are the Markdown files of `docs/`."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from cytoreview.system.resource_files import manual_folder

FRONT_PAGE = "index.md"
TUTORIAL = "tutorial.md"

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")


@dataclass(frozen=True)
class Section:
    """A heading, and the text down to the next one."""

    page: str  # the file's name
    heading: str
    text: str

    @property
    def link(self) -> str:
        return f"{self.page}#{_anchor(self.heading)}"


def contents() -> dict[str, list[str]]:
    """The pages under each heading of the front page, which lists each as an item that starts with its link."""
    front = (manual_folder() / FRONT_PAGE).read_text("utf-8")
    parts = {}
    for part in front.split("\n## ")[1:]:
        heading, _, body = part.partition("\n")
        parts[heading] = re.findall(r"^- \[[^]]+]\(([\w-]+\.md)\)", body, re.MULTILINE)
    return parts


def title(page: str) -> str:
    return sections(page)[0].heading


@cache
def sections(page: str) -> list[Section]:
    found: list[tuple[str, list[str]]] = []
    for before, token in pairwise(_parse(page)):
        if before.type == "heading_open":
            found.append((_plain_text(token), []))
        else:
            found[-1][1].append(_plain_text(token))
    return [Section(page, heading, " ".join(filter(None, texts))) for heading, texts in found]


def search(typed: str) -> list[Section]:
    """The sections that hold every word. Those with the words in their heading come first."""
    words = typed.casefold().split()
    found = []
    for pages in contents().values():
        for page in pages:
            for section in sections(page):
                whole = f"{section.heading} {section.text}".casefold()
                if all(word in whole for word in words):
                    found.append(section)
    return sorted(found, key=lambda section: -sum(word in section.heading.casefold() for word in words))


def as_html(page: str) -> str:
    tokens = _parse(page)
    for before, token in pairwise(tokens):
        if before.type == "heading_open":
            before.attrSet("id", _anchor(_plain_text(token)))
    html: str = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    return html


def _parse(page: str) -> list[Token]:
    return _MARKDOWN.parse((manual_folder() / page).read_text("utf-8"))


def _plain_text(token: Token) -> str:
    if token.children is None:
        return token.content
    return "".join(" " if child.type == "softbreak" else child.content for child in token.children)


def _anchor(heading: str) -> str:
    """As code hosts and the site make it, so that one link serves all three."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
