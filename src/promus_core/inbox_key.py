"""Opens what other agents sealed to this one. Importing this loads web3."""

from contextlib import suppress

from promus_core import crypto
from promus_core.config import Config
from promus_core.identity.host_keys import require_keys


class InboxKey:
    """A service that uses the agent's inbox keys, retired ones included, and hands out none.

    Seal to another agent with `crypto.wrap` and the `inboxKey` on its token. Anyone can seal
    anything, or copy it, so put the purpose and the parties inside and check them.
    """

    def __init__(self, config: Config) -> None:
        keys = require_keys(config).keys
        self._keys = (keys.inbox, *reversed(keys.retired.get("inbox", ())))

    def open(self, sealed: bytes) -> bytes | None:
        """None if it is damaged, or meant for someone else."""
        for key in self._keys:
            with suppress(ValueError):
                return crypto.unwrap(key, sealed)
        return None
