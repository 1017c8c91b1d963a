"""On whose behalf the running task acts, so that the wallet and the ledger need not be told."""

from contextvars import ContextVar

import attrs

from promus_core.principals import OPERATOR, Principal


@attrs.frozen
class Origin:
    """A tool call that the model made, or a plugin's listener at work."""

    principal: Principal = OPERATOR
    session: str | None = None
    plugin: str | None = None
    tool: str | None = None
    call: str | None = None
    """Names one stored tool call for good, also after a restart: a payment's idempotency key."""


current_origin: ContextVar[Origin | None] = ContextVar("promus_origin", default=None)
"""None in the host application's own code and in the CLI's commands."""
