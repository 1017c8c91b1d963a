"""The terminal chat. Importing this loads only what the prompt needs."""

from promus_cli.chat.opening import Options, open_chat

__all__ = ["Options", "open_chat"]
