"""Runs every check. One that fails, hangs or crashes never hides the others."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from promus_core.checks import Finding
from promus_core.config import Config
from promus_core.doctor import body, host
from promus_core.errors import PromusError
from promus_core.redaction import redact
from promus_core.runtime import Runtime

CHECK_SECONDS = 30

_LAST_SENTENCE = re.compile(r"(.+[.?]) ([A-Z`].+)", re.DOTALL)


async def diagnose(
    config: Config | None = None, *, ask_model: bool = True, **options: Any
) -> dict[str, Finding]:
    """Each check's finding, by name. Checks that depend on a failed one are left out.

    Args:
        config: By default the one that `Config.load` finds, which is then checked too.
        ask_model: Whether to send the model one short message.
        options: Passed to `Runtime`.
    """
    try:
        config = config or Config.load()
    except PromusError as error:
        return {"config": _failure(error)}
    findings = {"config": Finding(f"The settings of {config.name} are valid.")}
    async with AsyncExitStack() as exits:

        async def open_agent(**changes: Any) -> Runtime:
            agent = Runtime(config, **{**options, **changes, "auto_sync": False})
            return await exits.enter_async_context(agent)

        try:
            agent = await open_agent()
            findings["plugins"] = host.plugins(agent)
        except Exception as error:
            try:
                agent = await open_agent(plugins=())
            except PromusError as deeper:
                return findings | {"state": _failure(deeper)}
            findings["plugins"] = _failure(error)
        checks = {"privacy": partial(host.privacy, config)}
        checks |= {"model": partial(host.model, agent)} if ask_model else {}
        later = agent.plugin_checks()
        later["gateway"] = partial(host.gateway, config)
        for part in await asyncio.gather(_run_all(checks), _examine_body(agent), _run_all(later)):
            findings |= part
    return findings


async def _examine_body(agent: Runtime) -> dict[str, Finding]:
    if agent.config.identity is None:
        return {"identity": Finding("It has no token, so its only copy is on this machine.")}
    findings = await _run_all({"keys": partial(body.keys, agent)})
    for name, check in (("chain id", body.chain_id), ("contracts", body.contracts)):
        findings[name] = await _run(partial(check, agent))
        if findings[name].fix:
            return findings | await _run_all({"storage": partial(body.storage, agent)})
    rest = {"writer role": body.writer, "balance": body.balance, "storage": body.storage}
    if findings["keys"].fix:
        del rest["writer role"]
    return findings | await _run_all({name: partial(check, agent) for name, check in rest.items()})


async def _run_all(checks: Mapping[str, Callable[[], Awaitable[Finding]]]) -> dict[str, Finding]:
    return dict(zip(checks, await asyncio.gather(*map(_run, checks.values())), strict=True))


async def _run(check: Callable[[], Awaitable[Finding]]) -> Finding:
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            finding = await check()
        return Finding(redact(finding.detail), finding.fix and redact(finding.fix))
    except TimeoutError:
        return Finding(f"No answer came in {CHECK_SECONDS} seconds.", "Check the network.")
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Finding:
    """The message of a `PromusError` ends with its fix."""
    if not isinstance(error, PromusError):
        return Finding(redact(f"{type(error).__name__}: {error}"), "Report this to its author.")
    parts = _LAST_SENTENCE.fullmatch(str(error))
    return (
        Finding(*parts.groups()) if parts else Finding(str(error), "Correct that, and try again.")
    )
