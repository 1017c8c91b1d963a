"""The skills of one agent, from all their sources."""

import os
import threading
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeAlias

import attrs

from promus_core.config import Config, suggestion
from promus_core.errors import NoteError
from promus_core.memory import disk
from promus_core.memory.disk import Problem, UnusableError
from promus_core.memory.notes import scanned
from promus_core.memory.paths import SKILL_FILE, SKILLS, path_key, split_path
from promus_core.memory.skills.copying import copy_skill
from promus_core.memory.skills.skill import Skill, read_skill
from promus_core.memory.skills.sources import (
    CLAUDE_CODE,
    OWN,
    Source,
    claude_code_folder,
    claude_code_sources,
)
from promus_core.memory.text import clip
from promus_core.memory.threats import find_threat
from promus_core.principals import Operator, Principal

MAX_PROMPT_BYTES = 6000
_DESCRIPTION_CHARS = (400, 160, 60, 0)  # each is tried until the list fits
_LISTED_FILES = 100

# Named here because `list` means the method inside `Skills`.
SkillList: TypeAlias = list[Skill]
Problems: TypeAlias = list[Problem]
Files: TypeAlias = list[tuple[str, str, int]]  # source, file and stamp


class Skills:
    """The first source to have a name wins: the agent's own, then plugins, then Claude Code."""

    def __init__(self, config: Config, plugin_folders: Mapping[str, Sequence[Path]]) -> None:
        self._agent = config.folder
        self._own = self._agent.memory / SKILLS
        self._disabled = [path_key(pattern) for pattern in config.skills.disabled]
        self._claude = claude_code_folder() if config.imports.claude_code else None
        self._sources = [Source(OWN, str(self._own))] + [
            Source(f"plugin:{plugin}", os.path.abspath(folder))
            for plugin, folders in plugin_folders.items()
            for folder in folders
        ]
        self._mutex = threading.RLock()
        self._readings: dict[tuple[str, str, int], Skill | Problem] = {}
        self._files: Files = []
        self._skills: dict[str, Skill] = {}
        self._file_problems: Problems = []
        self._prompts: dict[bool, str] = {}

    def list(self, principal: Principal) -> SkillList:
        """In order of name, with those that only a person may invoke."""
        with self._mutex:
            self._rescan()
            return self._visible(principal)

    def prompt(self, principal: Principal) -> str:
        """A bounded list of the skills that the model may use, one a line."""
        with self._mutex:
            self._rescan()
            audience = isinstance(principal, Operator)
            if audience not in self._prompts:
                usable = [skill for skill in self._visible(principal) if skill.model_invocable]
                self._prompts[audience] = _render(usable)
            return self._prompts[audience]

    def read(
        self, principal: Principal, name: str, file: str | None = None, *, by_model: bool = True
    ) -> str:
        """A skill's instructions and the names of its files, or else one of those files.

        Pass `by_model=False` when a person asks, to reach skills with `disable-model-invocation`.
        """
        skills = [skill for skill in self.list(principal) if skill.model_invocable or not by_model]
        skill = next((skill for skill in skills if path_key(skill.name) == path_key(name)), None)
        if skill is None:
            hint = suggestion(name[:80], [skill.name for skill in skills]) if skills else ""
            raise NoteError(f"There is no skill {name[:80]!r}. {hint}".strip())
        if file:
            return _read_file(skill, "/".join(split_path(file)))
        body = read_skill(str(skill.folder / SKILL_FILE), skill.source)[1].strip()
        return body + _list_files(skill)

    def problems(self) -> Problems:
        """Why a skill is missing from the list."""
        with self._mutex:
            return self._rescan() + self._file_problems

    def add(self, path: str | os.PathLike[str]) -> Skill:
        """Copy a skill's folder into the agent's memory. A file not named SKILL.md goes alone."""
        given = Path(path).expanduser().resolve()
        main = given / SKILL_FILE if given.is_dir() else given
        skill, _ = read_skill(str(main), OWN)
        target = self._own / skill.name
        with self._mutex:
            self._rescan()
            rival = self._skills.get(path_key(skill.name))
        if os.path.lexists(target) or (rival and rival.source == OWN):
            raise NoteError(
                f"The agent already has a skill {skill.name!r}. Remove it from {self._own} first."
            )
        entries = disk.walk(str(main.parent), "") if main.name == SKILL_FILE else {}
        self._agent.claim()
        copy_skill({SKILL_FILE: str(main)} | {n: e.path for n, e in entries.items()}, target)
        return attrs.evolve(skill, folder=target)

    def _visible(self, principal: Principal) -> SkillList:
        return [
            skill
            for key, skill in sorted(self._skills.items())
            if not any(fnmatchcase(key, pattern) for pattern in self._disabled)
            and (isinstance(principal, Operator) or _is_shared(skill))
        ]

    def _rescan(self) -> Problems:
        """Read the files that changed. Returns what is wrong with the folders."""
        problems: Problems = []
        imported = claude_code_sources(self._claude, problems) if self._claude else []
        files = [
            (source.name, file, stamp)
            for source in self._sources + imported
            for file, stamp in source.files(problems)
        ]
        if files != self._files:
            self._readings = {key: self._readings.get(key) or _read(*key[:2]) for key in files}
            self._files, self._skills, self._file_problems, self._prompts = files, {}, [], {}
            for (_, file, _), reading in self._readings.items():
                self._take(file, reading)
        return problems

    def _take(self, file: str, reading: Skill | Problem) -> None:
        if isinstance(reading, Problem):
            self._file_problems.append(reading)
            return
        first = self._skills.setdefault(path_key(reading.name), reading)
        if first is not reading and first.source == reading.source:
            self._file_problems.append(Problem(file, 1, f"{first.folder} has its name. Rename one"))


def _read(source: str, file: str) -> Skill | Problem:
    try:
        return read_skill(file, source)[0]
    except UnusableError as error:
        return error.problem


def _is_shared(skill: Skill) -> bool:
    return skill.visibility == "public" and not skill.source.startswith(CLAUDE_CODE)


def _render(skills: SkillList) -> str:
    for width in _DESCRIPTION_CHARS:
        lines = [_line(skill, width) for skill in skills]
        data = "".join(lines).encode()
        if len(data) <= MAX_PROMPT_BYTES:
            return data.decode()
    shown = data.count(b"\n", 0, MAX_PROMPT_BYTES)
    return "".join(lines[:shown]) + f"({len(lines) - shown:,} more not shown.)\n"


def _line(skill: Skill, width: int) -> str:
    if not width:
        return f"- {skill.name}\n"
    when = f" Use when: {clip(skill.when_to_use, width)}" if skill.when_to_use else ""
    return f"- {skill.name}: {clip(skill.description, width)}{when}\n"


def _read_file(skill: Skill, name: str) -> str:
    label = f"{skill.name}/{name}"
    found = disk.read_bytes(disk.inside(str(skill.folder), name, label), label)
    if found is None:
        raise NoteError(f"There is no file {label}. Read the skill to see its files.")
    text = disk.decode(found[0], label)
    scanned(text, name, label)
    return text


def _list_files(skill: Skill) -> str:
    entries = disk.walk(str(skill.folder), "", {SKILL_FILE})
    names = sorted(
        name
        for name, entry in entries.items()
        if entry.is_file(follow_symlinks=False) and name.isprintable() and not find_threat(name)
    )
    lines = [f"- {name}" for name in names[:_LISTED_FILES]]
    if len(names) > _LISTED_FILES:
        lines.append(f"({len(names) - _LISTED_FILES:,} more not shown.)")
    return "\n\nFiles of this skill:\n" + "\n".join(lines) if lines else ""
