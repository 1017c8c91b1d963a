"""Where the mind and the body meet."""

from promus_core.runtime.blocking import BlockingRuntime
from promus_core.runtime.runtime import Runtime
from promus_core.runtime.status import Status

__all__ = ["BlockingRuntime", "Runtime", "Status"]
