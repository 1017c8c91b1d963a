"""The model's markdown as styled text. HTML stays text, and a link shows where it leads."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from promus_plugin_telegram.styled import Span, Styled

_DEEPEST = 20
# A definition that no link uses would vanish, so all of them stay text.
_PARSER = MarkdownIt("js-default", {"maxNesting": _DEEPEST}).disable("reference")
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough", "heading": "bold"}
_LANGUAGE = re.compile(r"[\w+#-]{1,32}", re.ASCII)


def render(markdown: str) -> Styled:
    source = re.sub(r"\r\n?", "\n", markdown.encode(errors="replace").decode())
    tokens = _PARSER.parse(source)
    if _is_too_deep(tokens):  # the parser drops what lies deeper
        return Styled(source)
    writer = _Writer(source.split("\n"))
    writer.blocks(SyntaxTreeNode(tokens).children, "\n\n", "")
    styled = writer.finish()
    return styled if styled.text.strip() else Styled(source)


def _is_too_deep(tokens: Sequence[Token]) -> bool:
    return any(t.level >= _DEEPEST - 1 or _is_too_deep(t.children or ()) for t in tokens)


class _Writer:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._pieces: list[str] = []
        self._length = 0
        self._spans: list[Span] = []
        self._open: set[str] = set()

    def finish(self) -> Styled:
        spans = sorted(self._spans, key=lambda span: (span.start, -span.end))
        return Styled("".join(self._pieces), tuple(spans))

    def blocks(self, nodes: Sequence[SyntaxTreeNode], gap: str, indent: str) -> None:
        for position, node in enumerate(nodes):
            self._write(gap + indent if position else "")
            self._block(node, indent)

    def _block(self, node: SyntaxTreeNode, indent: str) -> None:
        match node.type:
            case "fence" | "code_block":
                language = _LANGUAGE.match(node.info.strip())
                with self._style("pre", language[0] if language else None):
                    self._write(node.content.removesuffix("\n"))
            case "table":  # as it was written, since Telegram has no tables
                with self._style("pre"):
                    self._write("\n".join(self._lines[slice(*node.map or ())]))
            case "blockquote":
                with self._style("blockquote"):
                    self.blocks(node.children, "\n\n", indent)
            case "bullet_list" | "ordered_list":
                self.blocks(node.children, "\n", indent)
            case "list_item":
                self._write(f"{node.info}{node.markup} " if node.info else "• ")
                self.blocks(node.children, "\n", indent + "   ")
            case "hr":
                self._write("———")
            case _:
                self._inline(node, indent)

    def _inline(self, node: SyntaxTreeNode, indent: str) -> None:
        match node.type:
            case "text" | "text_special":
                self._write(node.content)
            case "softbreak" | "hardbreak":
                self._write("\n" + indent)
            case "code_inline":
                with self._style("code"):
                    self._write(node.content)
            case _:
                first = len(self._pieces)
                with self._style(_STYLES.get(node.type)):
                    for child in node.children:
                        self._inline(child, indent)
                if node.type in ("link", "image") and node.markup != "autolink":
                    target = str(node.attrs.get("href") or node.attrs.get("src") or "")
                    if target and target != (label := "".join(self._pieces[first:])):
                        self._write(f" ({target})" if label else target)

    @contextmanager
    def _style(self, style: str | None, language: str | None = None) -> Iterator[None]:
        """Telegram nests no style in itself."""
        if style is None or style in self._open:
            yield
            return
        start = self._length
        self._open.add(style)
        yield
        self._open.remove(style)
        if self._length > start:
            self._spans.append(Span(start, self._length, style, language))

    def _write(self, text: str) -> None:
        self._pieces.append(text)
        self._length += len(text)
