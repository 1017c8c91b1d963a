"""Spots commands that destroy work. It guards against accidents; the sandbox is the boundary."""

import re
from collections.abc import Iterator

_STATEMENT_END = re.compile(r"[;&|\n`]|\$\(")
_WORD = re.compile(r"[^\s,()\[\]{}]+")
_QUOTING = str.maketrans("", "", "'\"\\")
_FORK_BOMB = re.compile(r"([\w:.]{1,40})\(\)\{\1[|&]\1")
_PIPED_TO_SHELL = re.compile(r"\|\s{0,20}(?:sudo\s{1,20})?(?:ba|z|da)?sh\b")
_DOWNLOAD = re.compile(r"\b(?:curl|wget)\b")
_OPEN_TO_ALL = re.compile(r"[0-7]?777|(?:a|ugo)[+=]rwx")
_DISK = re.compile(r"(?:of=|>)\s{0,20}/dev/(?:[shv]d|xvd|nvme|mmcblk|r?disk)")


def find_danger(command: str) -> str | None:
    """What the command would do, if it is dangerous. It also reads commands quoted in code."""
    text = command.replace("\\\n", "").translate(_QUOTING)
    return "; ".join(dict.fromkeys(_dangers(text))) or None


def _dangers(text: str) -> Iterator[str]:
    if _FORK_BOMB.search("".join(text.split())):
        yield "it is a fork bomb"
    if _DOWNLOAD.search(text) and _PIPED_TO_SHELL.search(text):
        yield "it runs a downloaded script"
    if _DISK.search(text):
        yield "it overwrites a disk"
    for statement in _STATEMENT_END.split(text):
        yield from _dangers_in(_WORD.findall(statement))


def _dangers_in(words: list[str]) -> Iterator[str]:
    names = {word.rpartition("/")[2] for word in words}
    flags = {word for word in words if word.startswith("--")}
    flags.update(*(word[1:] for word in words if word[0] == "-" and word[1:].isalpha()))
    forced = flags & {"f", "--force"}
    if "rm" in names and forced and flags & {"r", "R", "--recursive"}:
        yield "it deletes folders by force"
    if {"git", "reset"} <= names and "--hard" in flags:
        yield "it discards uncommitted work"
    if {"git", "clean"} <= names and forced:
        yield "it deletes untracked files"
    if {"git", "push"} <= names and forced:
        yield "it overwrites a remote's history"
    if "chmod" in names and any(map(_OPEN_TO_ALL.fullmatch, words)):
        yield "it lets every user change the files"
    if any(name.partition(".")[0] == "mkfs" for name in names):
        yield "it formats a disk"
