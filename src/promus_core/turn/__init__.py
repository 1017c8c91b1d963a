"""Sessions, the turn loop, and compaction."""

from promus_core.turn.budget import BUDGET_SPENT
from promus_core.turn.engine import ContextSize, Engine
from promus_core.turn.errors import DailyLimitError, PausedError, StoppedError, apology
from promus_core.turn.events import (
    Compacted,
    Event,
    Reply,
    ToolFinished,
    ToolStarted,
    TurnFinished,
)
from promus_core.turn.messages import result_text
from promus_core.turn.output import OutputFormat
from promus_core.turn.own_tools import register_own_tools
from promus_core.turn.prefix import PrefixBuilder
from promus_core.turn.request import TurnOptions, TurnRequest
from promus_core.turn.rewinding import EditHistory, Rewind, RewindPoint
from promus_core.turn.session_search import SessionHit
from promus_core.turn.sessions import Arrival, SessionInfo, Sessions
from promus_core.turn.stream import TurnStream
from promus_core.turn.transcript import TranscriptLine

__all__ = [
    "BUDGET_SPENT",
    "Arrival",
    "Compacted",
    "ContextSize",
    "DailyLimitError",
    "EditHistory",
    "Engine",
    "Event",
    "OutputFormat",
    "PausedError",
    "PrefixBuilder",
    "Reply",
    "Rewind",
    "RewindPoint",
    "SessionHit",
    "SessionInfo",
    "Sessions",
    "StoppedError",
    "ToolFinished",
    "ToolStarted",
    "TranscriptLine",
    "TurnFinished",
    "TurnOptions",
    "TurnRequest",
    "TurnStream",
    "apology",
    "register_own_tools",
    "result_text",
]
