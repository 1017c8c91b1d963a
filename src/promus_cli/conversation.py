"""Runs a turn wherever the agent is, and shows it, for `ask` and `chat`.

With a gateway, a command's time is that of its imports. So this module loads no runtime.
"""

import asyncio
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import click

from promus_cli.approver import answer_word, terminal_approver, unless_ended
from promus_cli.loading import load
from promus_cli.terminal import dollars, remark, say
from promus_core import ApprovalRequest, Config
from promus_core.config import ApprovalMode
from promus_core.gateway import GatewayClient, GatewayFolder, GatewayGone

if TYPE_CHECKING:
    from promus_cli.standalone import Standalone

Message: TypeAlias = dict[str, Any]


class Conversation:
    def __init__(
        self, approvals: ApprovalMode | None, gateway: str | None, no_gateway: bool
    ) -> None:
        if gateway is not None and no_gateway:
            raise click.UsageError("Give --gateway or --no-gateway, not both.")
        self._approvals = approvals
        self._may_attach = not no_gateway
        self._place = Config.load() if gateway is None else GatewayClient.remote(gateway)

    def turn(self, text: str, session: str | None) -> Generator[Message, None, None]:
        """The turn's messages, up to "finished". Closing this early stops the turn."""
        place, turn_id, key = self._place, os.urandom(16).hex(), None
        session = turn_id[:12] if session is None else session
        if isinstance(place, GatewayClient):
            yield from self._attached(place, turn_id, text=text, session=session)
            return
        if self._may_attach and GatewayFolder(place).is_running:
            client, key = GatewayClient.local(place), turn_id
            with suppress(GatewayGone):
                yield from self._attached(client, key, text=text, session=session, folder=_here())
                return
            yield {"type": "retrying", "reason": "The gateway went away, so the turn goes on here."}
        yield from self._standalone.turn(text, session, key)

    def close(self) -> None:
        if "_standalone" in vars(self):
            self._standalone.close()

    @cached_property
    def _standalone(self) -> "Standalone":
        return cast("Standalone", load("standalone").Standalone(self._place, self._approvals))

    def _attached(self, client: GatewayClient, turn_id: str, **fields: object) -> Iterator[Message]:
        fields |= {"approvals": self._approvals, "attended": terminal_approver() is not None}
        with closing(client.turn(turn_id, **fields)) as messages:
            for message in messages:
                if message["type"] == "approval":
                    _answer_at_the_terminal(client, ApprovalRequest.from_plain(message["request"]))
                elif message["type"] == "notice":
                    remark(f"Notice: {message['message']}")
                else:
                    yield message


def show_turn(messages: Iterable[Message]) -> None:
    """Stream the text to stdout and all else to stderr."""
    mid_line = streamed = False
    for message in messages:
        if message["type"] == "text":
            say(message["text"], end="")
            mid_line, streamed = not message["text"].endswith("\n"), True
        elif message["type"] in ("tool_started", "retrying", "finished"):
            if mid_line:
                say()
            if message["type"] == "finished" and not streamed and message["text"]:
                say(message["text"])  # a resumed turn that had already answered
            mid_line = streamed = False
        match message:
            case {"type": "tool_finished", "tool": tool, "ok": ok, "result": result}:
                remark(f"[{tool}{'' if ok else ': ' + ' '.join(result[:200].split())}]")
            case {"type": "retrying", "reason": reason}:
                remark(f"[retrying: {reason}]")
            case {"type": "compacted", "messages": count}:
                remark(f"[{count} older messages were folded into a summary]")
            case {"type": "finished", "session": session, "usage": usage}:
                warn_if_truncated(message)
                tokens = sum(count for name, count in usage.items() if name.endswith("_tokens"))
                remark(
                    f"[session {session}, {tokens:,} tokens, {dollars(Decimal(usage['cost_usd']))}]"
                )


def warn_if_truncated(finished: Message) -> None:
    if finished["truncated"]:
        remark("[the answer was cut off: raise brain.max_output_tokens]")


def _answer_at_the_terminal(client: GatewayClient, request: ApprovalRequest) -> None:
    def is_waiting() -> bool:
        return any(waiting["id"] == request.id for waiting in client.approvals())

    with suppress(GatewayGone):  # the turn's stream finds that out too
        answer = asyncio.run(unless_ended(request, is_waiting))
        if answer is None or not client.settle(request.id, answer_word(answer)):
            remark("\n[that request has ended: it was answered elsewhere, or expired]")


def _here() -> str | None:
    with suppress(FileNotFoundError):  # the folder was deleted under the shell
        return os.getcwd()
    return None
