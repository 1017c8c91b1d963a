"""The errors that Promus raises on purpose. Each message names the cause and the fix."""

from promus_core.redaction import redact


class PromusError(Exception):
    """Base of every expected failure. The message is safe to show: secrets are redacted."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class ConfigError(PromusError):
    """A setting, name, reference or argument is wrong or missing."""


class BrainError(PromusError):
    """The model gave no usable answer."""


class LimitError(PromusError):
    """A step, token, cost or size limit was reached."""


class ToolError(PromusError):
    """Raised by a tool to tell the model what went wrong, so that it can try something else."""


class NoteError(PromusError):
    """A note or skill cannot be read or saved."""


class PluginError(PromusError):
    """A plugin is missing, broken, or clashes with another."""


class StorageError(PromusError):
    """A block store or the agent's folder is unreachable, or its data is missing or corrupt."""


class ChainError(PromusError):
    """The network is unreachable or not the expected one, or it refused a call."""


class WalletError(PromusError):
    """The wallet would not sign, or cannot yet say how a transaction ended."""


class IdentityError(PromusError):
    """The agent cannot be minted, unlocked, synced or restored."""
