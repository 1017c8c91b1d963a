"""The one gate that every tool call passes."""

import copy
import hashlib
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias
from urllib.parse import urlsplit

import msgspec

from promus_core.approvals import ApprovalRequest, Approvals, Decision, Effect, Verdict
from promus_core.config import ApprovalMode
from promus_core.tools.context import ToolContext
from promus_core.tools.definition import Access, Tool

Mode: TypeAlias = Literal["chat", "plan", "accept-edits"]
"""What a turn may change. "accept-edits" follows the approval mode alone, "chat" also asks before
each edit in the workspace, and "plan" only reads, whatever was approved before."""

_PLANNING = Verdict(False, "plan mode only reads. Propose this step instead")
_UNASKED = Verdict(True, "needs no approval")
_NOTHING_SPECIAL = Access()


class Gate:
    def __init__(self, approvals: Approvals) -> None:
        self._approvals = approvals

    async def decide(
        self,
        tool: Tool,
        ctx: ToolContext,
        sent: Mapping[str, Any],
        arguments: Mapping[str, Any],
        turn_mode: Mode,
    ) -> Verdict:
        """`sent` is the model's JSON, and `arguments` the same after validation.

        Raises `ToolError` for a path that no approval could allow.
        """
        if turn_mode == "plan" and tool.effect is not Effect.READ:
            return _PLANNING
        access = tool.access(ctx, arguments) if tool.access else _NOTHING_SPECIAL
        effect = access.effect or tool.effect
        if turn_mode == "plan" and effect is not Effect.READ:
            return _PLANNING
        mode, inside = ctx.config.approvals.mode, None
        if access.path is not None:
            inside = ctx.guard.check(access.path, write=effect is not Effect.READ)
        if access.danger and mode == "strict":
            return Verdict(False, "strict mode refuses dangerous commands")
        reason = access.ask or _reason_to_ask(mode, effect, access, inside)
        is_edit = effect is Effect.WRITE and inside and not access.own
        if reason is None and is_edit and turn_mode == "chat" and mode != "off":
            reason = "it changes a file, in chat mode"
        if reason is None:
            return _UNASKED

        exact = msgspec.json.encode(sent, order="sorted").decode()
        once_per_host = effect is Effect.NETWORK and not access.ask
        covers = _host_rule(tool, access, arguments) if once_per_host else None
        covers = covers or (access.scope and f"{tool.name}: {access.scope}")
        request = ApprovalRequest(
            tool=tool.name,
            arguments=copy.deepcopy(sent),  # so that an approver cannot change what then runs
            effect=effect or Effect.EXEC,
            summary=access.summary or f"{tool.name} {exact}",
            reason=reason,
            principal=ctx.principal,
            session=ctx.session,
            danger=access.danger,
            covers=covers or f"{tool.name} with exactly these arguments",
        )
        # The same relative path or command means something else in another folder.
        exact_rule = f"{tool.name}\0{exact}\0{ctx.workspace}\0{access.path}\0{access.summary}"
        rule = covers or hashlib.sha256(exact_rule.encode(errors="replace")).hexdigest()
        yes = Decision.SESSION if once_per_host else Decision.ONCE
        return await self._approvals.ask(request, rule=rule, yes=yes)


def _reason_to_ask(
    mode: ApprovalMode, effect: Effect | None, access: Access, inside: bool | None
) -> str | None:
    if effect is Effect.WRITE and not (inside or access.own):
        return "it changes something outside the workspace"
    if mode == "off":
        return None
    if effect is Effect.READ and inside is False:
        return "it reads outside the workspace"
    if effect is Effect.NETWORK:
        return "it uses the network"
    if effect is Effect.EXEC:
        return "it runs a program"
    return None  # which includes SPEND: the wallet decides, and asks if it must


def _host_rule(tool: Tool, access: Access, arguments: Mapping[str, Any]) -> str | None:
    """A tool that names no host and takes no `url` has hosts that its author fixed."""
    if access.host:
        return f"requests to {access.host.lower()}"
    if "url" not in arguments:
        return f"{tool.name}: {access.scope or 'its own hosts'}"
    try:
        host = urlsplit(str(arguments["url"])).hostname
    except ValueError:
        return None
    return f"requests to {host}" if host and "\\" not in str(arguments["url"]) else None
