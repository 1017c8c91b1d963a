"""Checks of this machine, the model, the plugins and the gateway."""

import asyncio
import shlex

import msgspec

from promus_core.brain import Brain, BrainEvent, BrainUnavailable, ModelRequest, Retrying
from promus_core.checks import Finding
from promus_core.config import Config
from promus_core.gateway import gateway_status, service_for
from promus_core.runtime import Runtime
from promus_core.version import __version__

_HELLO = {"role": "user", "content": [{"type": "text", "text": "Say OK."}]}
_OTHERS = 0o077


def plugins(agent: Runtime) -> Finding:
    if agent.plugin_problems:
        fix = "Upgrade or reinstall it, or run `promus plugins disable NAME`."
        return Finding(" ".join(agent.plugin_problems.values()), fix)
    return Finding(f"Loaded: {', '.join(agent.config.plugins) or 'none'}.")


async def privacy(config: Config) -> Finding:
    secrets = (config.folder.root, config.folder.keys_file, config.home / ".env")
    exposed = [str(path) for path in secrets if path.exists() and path.stat().st_mode & _OTHERS]
    if exposed:
        fix = f"Run `chmod go= {shlex.join(exposed)}`."
        return Finding(f"Other users may read {' and '.join(exposed)}.", fix)
    return Finding("Only you can read the agent's keys and state.")


async def model(agent: Runtime) -> Finding:
    def give_up_at_a_retry(event: BrainEvent) -> None:
        if isinstance(event, Retrying):
            raise BrainUnavailable(event.reason)

    brain = agent.require(Brain)
    request = ModelRequest("You are being tested.", b"[]", [msgspec.json.encode(_HELLO)], 16)
    await brain.complete(request, give_up_at_a_retry)
    return Finding(f"{brain.model} answers.")


async def gateway(config: Config) -> Finding:
    status = await asyncio.to_thread(gateway_status, config)
    if not status.running:
        if service_for(config).file.exists():
            return Finding("It is installed, but not running.", "Run `promus gateway start`.")
        return Finding("It is not running, and neither are listeners or schedules.")
    if not status.healthy:
        return Finding(" ".join(status.problems), "See `promus gateway logs`.")
    if status.version != __version__:
        return Finding(f"It still runs Promus {status.version}.", "Run `promus gateway restart`.")
    return Finding(f"It is healthy, with {len(status.listeners)} listener(s).")
