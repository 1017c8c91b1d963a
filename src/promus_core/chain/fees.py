"""The going price of gas."""

from statistics import median_low
from typing import Any, Self

import attrs


@attrs.frozen
class Fees:
    """Wei per gas: the next block's base fee, and the tip that recent blocks have taken."""

    base: int
    tip: int

    @property
    def price(self) -> int:
        return self.base + self.tip

    @classmethod
    def from_history(cls, history: dict[str, Any]) -> Self:
        tips = [int(rewards[0], 16) for rewards in history.get("reward") or () if rewards]
        paid = [tip for tip in tips if tip]  # an empty block reports zero
        return cls(int(history["baseFeePerGas"][-1], 16), median_low(paid) if paid else 0)
