"""Step, token and cost limits. They are checked before each model call."""

import asyncio
from decimal import Decimal

from promus_core.brain import Usage, UsageOf
from promus_core.config import Config, Limits
from promus_core.errors import LimitError
from promus_core.grants import agent_limits, grant_for
from promus_core.ledger import Ledger
from promus_core.notices import Notices
from promus_core.pause import Pause
from promus_core.principals import Operator, Principal
from promus_core.state import State
from promus_core.turn.errors import DailyLimitError, PausedError
from promus_core.turn.request import TurnRequest

BUDGET_SPENT = "core:budget spent"


class Budget:
    """One turn's spending."""

    def __init__(
        self,
        config: Config,
        state: State,
        ledger: Ledger,
        pause: Pause,
        notices: Notices,
        request: TurnRequest,
        halt: asyncio.Event,
    ) -> None:
        self._halt = halt
        self._ledger = ledger
        self._pause = pause
        self._notices = notices
        self._principal = request.principal
        self._session = request.session
        self._plugin = request.plugin
        self._max_usd = request.max_usd
        self._agent = agent_limits(config)
        self._own = grant_for(config, request.principal)
        # A capped turn that resumes must not get a fresh budget with each restart.
        self._costs = state.store("turn costs")
        self._cost_key = None if request.max_usd is None else request.key
        self._usd = Decimal(self._costs.get(self._cost_key, 0) if self._cost_key else 0)
        self.usage = Usage()
        self.steps = 0

    @property
    def is_paused(self) -> bool:
        return self._halt.is_set() or (self._plugin is not None and self._pause.is_on)

    def check(self) -> None:
        if self.is_paused:
            raise PausedError("The agent is paused. `promus resume` lets it go on.")
        steps = self._own.steps_per_turn or self._agent.steps_per_turn
        if steps and self.steps >= steps:
            raise LimitError(
                f"The turn reached its limit of {steps} steps. "
                "Ask the agent to go on, or raise steps_per_turn."
            )
        tokens = self._own.tokens_per_turn or self._agent.tokens_per_turn
        if tokens and self.usage.total_tokens >= tokens:
            raise LimitError(
                f"The turn reached its limit of {tokens:,} tokens. "
                "Ask the agent to go on, or raise tokens_per_turn."
            )
        if self._max_usd is not None and self._usd >= self._max_usd:
            raise LimitError(f"The turn reached its cap of {self._max_usd} USD. Raise the cap.")
        self._check_day(self._own, self._principal)
        self._check_day(self._agent, None)

    def charge(self, usage: Usage, model: str) -> None:
        self.usage += usage
        self._usd += usage.cost_usd
        if self._cost_key:
            self._costs.set(self._cost_key, self._usd)
        self._ledger.add_model_cost(
            self._principal,
            self._session,
            plugin=self._plugin,
            model=usage.model if isinstance(usage, UsageOf) else model,
            tokens=usage.total_tokens,
            usd=usage.cost_usd,
        )

    def close(self) -> None:
        """The turn will not be resumed."""
        if self._cost_key:
            self._costs.delete(self._cost_key)

    def _check_day(self, limits: Limits, principal: Principal | None) -> None:
        unattended = limits.unattended_usd_per_day if self._plugin else None
        if limits.tokens_per_day is None and limits.usd_per_day is None and unattended is None:
            return
        spent = self._ledger.model_spending_today(principal)
        for key, limit, used in (
            ("tokens_per_day", limits.tokens_per_day, spent.tokens),
            ("usd_per_day", limits.usd_per_day, spent.usd),
            ("unattended_usd_per_day", unattended, spent.unattended_usd),
        ):
            if limit is None:
                continue
            who = principal.key if principal else "The agent"
            condition = f"{BUDGET_SPENT} {key} {who}"
            if used < limit:
                self._notices.resolve(condition)
                continue
            message = (
                f"{who} has used up {key} = {limit}. Wait for midnight UTC, or raise the limit."
            )
            if self._plugin or not isinstance(self._principal, Operator):  # who gets the error
                self._notices.notify(condition, message)
            raise DailyLimitError(message, whole_agent=principal is None)
