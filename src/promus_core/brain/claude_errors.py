"""Which failures of the Messages API are worth retrying, and what to tell the user."""

from urllib.parse import urlsplit

import anthropic
import httpx2

from promus_core.brain.claude_stream import BrokenStream
from promus_core.brain.protocol import BrainUnavailable, ContextOverflow, StaleThinking
from promus_core.errors import BrainError

LONGEST_PAUSE_SECONDS = 60

_TRANSIENT_STATUSES = (408, 409, 429)
_FINAL_STREAM_ERRORS = ("invalid_request_error", "authentication_error", "permission_error")
_OVERFLOW_WORDS = ("prompt is too long", "context window", "context limit", "context size")


def should_retry(failure: Exception) -> bool:
    if isinstance(failure, BrokenStream):
        return failure.kind not in _FINAL_STREAM_ERRORS
    if not isinstance(failure, anthropic.APIStatusError):
        return isinstance(failure, anthropic.APIConnectionError | httpx2.HTTPError)
    if "enforced_spend_limit_reached" in str(failure.body):
        return False
    if (pause_asked_by(failure) or 0) > LONGEST_PAUSE_SECONDS:
        return False
    if advice := failure.response.headers.get("x-should-retry"):
        return advice == "true"
    return failure.status_code in _TRANSIENT_STATUSES or failure.status_code >= 500


def pause_asked_by(failure: Exception) -> float | None:
    if isinstance(failure, anthropic.APIStatusError):
        seconds = failure.response.headers.get("retry-after", "")
        if seconds.replace(".", "", 1).isdecimal():
            return float(seconds)
    return None


def explain(failure: Exception, model: str) -> BrainError:
    if isinstance(failure, anthropic.APIStatusError):
        detail = " ".join((failure.api_message or failure.response.reason_phrase).split())
        return _explain_status(failure.status_code, detail[:300].rstrip("."), model)
    if isinstance(failure, BrokenStream):
        if failure.kind == "invalid_request_error":
            return _explain_status(400, str(failure), model)
        return BrainUnavailable(f"The model's answer broke off: {failure}. Try again.")
    if isinstance(failure, anthropic.APIConnectionError):
        host = urlsplit(str(failure.request.url)).netloc.rpartition("@")[2]
        return BrainUnavailable(
            f"Cannot reach the model at {host}. Check the network and ANTHROPIC_BASE_URL."
        )
    if isinstance(failure, httpx2.HTTPError):
        return BrainUnavailable("The connection to the model dropped. Try again.")
    return BrainUnavailable(f"Cannot sign in to the model's API: {failure}")


def _explain_status(status: int, detail: str, model: str) -> BrainError:
    words = detail.lower()
    if status in (401, 403):
        return BrainUnavailable(f"The API refused the key ({detail}). Check ANTHROPIC_API_KEY.")
    if status == 402 or "credit balance" in words or "usage limit" in words:
        return BrainUnavailable(f"The API wants payment ({detail}). Check the account's billing.")
    if status == 404:
        return BrainUnavailable(
            f"The API has no model {model!r} ({detail}). Check brain.model and ANTHROPIC_MODEL."
        )
    if status in _TRANSIENT_STATUSES or status >= 500:
        return BrainUnavailable(f"The API is not serving now ({status}: {detail}). Try later.")
    if status == 413 or any(phrase in words for phrase in _OVERFLOW_WORDS):
        return ContextOverflow(f"The request is too large for {model} ({detail}). Send less.")
    if "thinking" in words and ("signature" in words or "block" in words):
        return StaleThinking(f"The API refused earlier reasoning ({detail}). Start a new session.")
    return BrainError(f"The API refused the request ({status}: {detail}).")
