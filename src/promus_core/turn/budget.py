"""Step, token and cost limits. They are checked before each model call."""

from promus_core.brain import Usage
from promus_core.config import Config, Limits
from promus_core.errors import LimitError
from promus_core.grants import agent_limits, grant_for
from promus_core.ledger import Ledger
from promus_core.pause import Pause
from promus_core.principals import Principal


class DailyLimitError(LimitError):
    """A limit that midnight UTC lifts. `whole_agent` tells the agent's from a principal's."""

    def __init__(self, message: str, *, whole_agent: bool) -> None:
        super().__init__(message)
        self.whole_agent = whole_agent


class PausedError(LimitError):
    """The operator has paused unattended turns."""


class Budget:
    """One turn's spending. `plugin` is the one whose listener began it, if any."""

    def __init__(
        self,
        config: Config,
        ledger: Ledger,
        pause: Pause,
        principal: Principal,
        session: str,
        plugin: str | None,
    ) -> None:
        self._ledger = ledger
        self._pause = pause
        self._principal = principal
        self._session = session
        self._plugin = plugin
        self._agent = agent_limits(config)
        self._own = grant_for(config, principal)
        self.usage = Usage()
        self.steps = 0

    @property
    def is_paused(self) -> bool:
        return self._plugin is not None and self._pause.is_on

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
        self._check_day(self._own, self._principal)
        self._check_day(self._agent, None)

    def charge(self, usage: Usage, model: str) -> None:
        self.usage += usage
        self._ledger.add_model_cost(
            self._principal,
            self._session,
            plugin=self._plugin,
            model=model,
            tokens=usage.total_tokens,
            usd=usage.cost_usd,
        )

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
            if limit is not None and used >= limit:
                raise DailyLimitError(
                    f"{principal.key if principal else 'The agent'} has used up {key} = {limit}. "
                    "Wait for midnight UTC, or raise the limit.",
                    whole_agent=principal is None,
                )
