"""The checkpoints, as the service that sessions use to rewind."""

from pathlib import Path

from promus_core import Config, Principal
from promus_plugin_system.files.checkpoints import Checkpoints


class Edits:
    def __init__(self, config: Config) -> None:
        self._config = config

    def edited_files(self, principal: Principal, session: str, since: float) -> list[Path]:
        history = Checkpoints(self._config, principal).history(session)
        return list(dict.fromkeys(one.path for one in history if one.time_ns >= since * 1e9))

    def undo_edits(
        self, principal: Principal, session: str, since: float
    ) -> dict[Path, str | None]:
        done = Checkpoints(self._config, principal).rewind(session, since_ns=int(since * 1e9))
        return {**dict.fromkeys(done.restored), **done.skipped}

    def drop_edits(self, principal: Principal, session: str) -> None:
        Checkpoints(self._config, principal).drop(session)

    def text_replaced_by(self, principal: Principal, session: str, text: str) -> str:
        before = Checkpoints(self._config, principal).replaced_by(session, text.encode())
        return before.decode(errors="replace")
