"""Memory: markdown notes in two partitions, their index and search, and skills."""

from promus_core.memory.disk import Problem
from promus_core.memory.fulltext import TOKENIZER, full_text_query, searchable, snippet
from promus_core.memory.notes import Hit, Note, NoteInfo, NotePage
from promus_core.memory.owner import Memory
from promus_core.memory.skills import Skill, Skills
from promus_core.memory.threats import Threat, find_threat
from promus_core.memory.versions import Version
from promus_core.memory.view import View

__all__ = [
    "TOKENIZER",
    "Hit",
    "Memory",
    "Note",
    "NoteInfo",
    "NotePage",
    "Problem",
    "Skill",
    "Skills",
    "Threat",
    "Version",
    "View",
    "find_threat",
    "full_text_query",
    "searchable",
    "snippet",
]
