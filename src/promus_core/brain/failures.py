"""Which failures of a model's API are worth retrying, and what to tell the user.

The providers' SDKs raise errors of the same shape, so none of them is imported here.
"""

import re
from urllib.parse import urlsplit

import attrs
import httpx2
import msgspec

from promus_core.brain.protocol import BrainUnavailable, ContextOverflow, StaleThinking
from promus_core.brain.streams import BrokenStream
from promus_core.errors import BrainError
from promus_core.redaction import HIDDEN

LONGEST_PAUSE_SECONDS = 60

_TRANSIENT_STATUSES = (408, 409, 429)
_FINAL_STREAM_ERRORS = ("invalid_request_error", "authentication_error", "permission_error")
_UNPAID_CODES = ("enforced_spend_limit_reached", "insufficient_quota")
_OVERFLOW_WORDS = (
    "prompt is too long",
    "context window",
    "context limit",
    "context size",
    "context length",
    "input token count",
)
_STALE_WORDS = ("encrypted content", "thought signature", "thought_signature", "type 'reasoning'")


@attrs.frozen
class Endpoint:
    """The model, and the settings that an operator would check when it fails."""

    model: str
    key: str | None = attrs.field(repr=False)
    key_setting: str
    model_setting: str
    url_setting: str


def should_retry(failure: Exception) -> bool:
    if isinstance(failure, BrokenStream):
        return failure.kind not in _FINAL_STREAM_ERRORS
    if (response := _response(failure)) is None:
        return isinstance(failure, httpx2.HTTPError) or hasattr(failure, "request")
    if _is_unpaid(response) or (pause_asked_by(failure) or 0) > LONGEST_PAUSE_SECONDS:
        return False
    if advice := response.headers.get("x-should-retry"):
        return advice == "true"
    return response.status_code in _TRANSIENT_STATUSES or response.status_code >= 500


def pause_asked_by(failure: Exception) -> float | None:
    if (response := _response(failure)) is not None:
        seconds = response.headers.get("retry-after", "")
        if seconds.replace(".", "", 1).isdecimal():
            return float(seconds)
    return None


def complaint(failure: Exception) -> str:
    """What the server said was wrong, on one line."""
    if (response := _response(failure)) is None:
        return " ".join(str(failure).split()) if isinstance(failure, BrokenStream) else ""
    try:
        said = msgspec.json.decode(response.content)
    except ValueError:
        said = None
    if isinstance(said, list) and said:  # as Gemini wraps it
        said = said[0]
    for key in ("error", "message"):
        if isinstance(said, dict):
            said = said.get(key, said)
    return " ".join((said if isinstance(said, str) else response.reason_phrase).split())


def explain(failure: Exception, endpoint: Endpoint) -> BrainError:
    detail = complaint(failure)
    if endpoint.key:
        detail = re.sub(rf"(?<!\w){re.escape(endpoint.key)}(?!\w)", HIDDEN, detail)
    detail = detail[:300].rstrip(".")
    if (response := _response(failure)) is not None:
        unpaid = "insufficient_quota" in response.text
        return _explain_status(402 if unpaid else response.status_code, detail, endpoint)
    if isinstance(failure, BrokenStream):
        if failure.kind == "invalid_request_error":
            return _explain_status(400, detail, endpoint)
        return BrainUnavailable(f"The model's answer broke off: {detail}. Try again.")
    if isinstance(failure, httpx2.HTTPError):
        return BrainUnavailable("The connection to the model dropped. Try again.")
    if request := getattr(failure, "request", None):
        host = urlsplit(str(request.url)).netloc.rpartition("@")[2]
        return BrainUnavailable(
            f"Cannot reach the model at {host}. Check the network and {endpoint.url_setting}."
        )
    return BrainUnavailable(f"Cannot sign in to the model's API: {failure}")


def _response(failure: Exception) -> httpx2.Response | None:
    return getattr(failure, "response", None)


def _is_unpaid(response: httpx2.Response) -> bool:
    return any(code in response.text for code in _UNPAID_CODES)


def _explain_status(status: int, detail: str, endpoint: Endpoint) -> BrainError:
    words, model = detail.lower(), endpoint.model
    if status in (401, 403) or (status == 400 and "api key" in words):
        return BrainUnavailable(
            f"The API refused the key ({detail}). Check {endpoint.key_setting}."
        )
    if status == 402 or "credit balance" in words or "usage limit" in words:
        return BrainUnavailable(f"The API wants payment ({detail}). Check the account's billing.")
    if status == 404 or (status == 400 and "model" in words and "does not exist" in words):
        return BrainUnavailable(
            f"The API has no model {model!r} ({detail}). Check {endpoint.model_setting}."
        )
    if status in _TRANSIENT_STATUSES or status >= 500:
        return BrainUnavailable(f"The API is not serving now ({status}: {detail}). Try later.")
    if status == 413 or any(phrase in words for phrase in _OVERFLOW_WORDS):
        return ContextOverflow(f"The request is too large for {model} ({detail}). Send less.")
    about_thinking = "thinking" in words and ("signature" in words or "block" in words)
    if about_thinking or any(phrase in words for phrase in _STALE_WORDS):
        return StaleThinking(f"The API refused earlier reasoning ({detail}). Start a new session.")
    return BrainError(f"The API refused the request ({status}: {detail}).")
