"""The ways in which a turn ends without an answer, and what its principal may be told."""

from promus_core.errors import LimitError, PromusError
from promus_core.principals import Operator, Principal


class DailyLimitError(LimitError):
    """A limit that midnight UTC lifts. `whole_agent` tells the agent's from a principal's."""

    def __init__(self, message: str, *, whole_agent: bool) -> None:
        super().__init__(message)
        self.whole_agent = whole_agent


class PausedError(LimitError):
    """The operator has paused unattended turns, or the agent is about to restart."""


class StoppedError(PromusError):
    def __init__(self) -> None:
        super().__init__("The turn was stopped before it finished.")


def apology(error: Exception, principal: Principal) -> str:
    """An error can quote the agent's settings and files, so only the operator reads it."""
    if isinstance(principal, Operator):
        if isinstance(error, PromusError):
            return str(error)
        return f"The turn failed with {type(error).__name__}. The log has the details."
    if isinstance(error, DailyLimitError) and not error.whole_agent:
        return "You have reached today's limit. Please write again tomorrow."
    return "Sorry, I could not answer that."
