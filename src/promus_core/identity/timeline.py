"""A token's history: its `HeadsChanged` logs, each of which names the block of the one before."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import attrs

from promus_core.chain import Chain, Event
from promus_core.errors import ChainError, ConfigError
from promus_core.identity.tokens import Token

_CAUSES = ("mint", "sync", "rekey", "accept", "transfer", "clone")


class HistoryGone(ChainError):
    """The node does not keep logs that old."""


@attrs.frozen(kw_only=True)
class Anchor:
    """One version of a token. `heads` are by slot, and `cause` says which call made it."""

    version: int
    epoch: int
    tenure: int
    block: int
    cause: str
    keystore: bytes
    heads: dict[str, bytes]


async def walk_history(chain: Chain, token: Token) -> AsyncGenerator[Anchor]:
    """Every version, newest first. Each block costs one query, made only once it is reached."""
    ref, version, block = token.ref, token.position.version, token.position.block
    while version:
        events = await chain.events(ref.nft, "HeadsChanged", block, block, agentId=ref.token)
        by_version = {event.arguments["version"]: event for event in events}
        if version not in by_version:
            raise HistoryGone(
                f"The RPC has no log of version {version} of {ref}, in block {block}. "
                "Set PROMUS_RPC_URL to a node that keeps old logs."
            )
        while event := by_version.get(version):
            yield _anchor(event, block)
            version, previous = version - 1, event.arguments["previousBlock"]
        block = previous


async def find_version(chain: Chain, token: Token, version: int) -> Anchor:
    """A version of the present owner's. Those of earlier owners are under other keys."""
    if 1 <= version <= token.position.version:
        async with aclosing(walk_history(chain, token)) as anchors:
            async for anchor in anchors:
                if anchor.tenure != token.tenure:
                    raise ConfigError(
                        f"Version {version} is from before {token.ref} changed hands. "
                        "Choose one from `promus memory history`."
                    )
                if anchor.version == version:
                    return anchor
    raise ConfigError(
        f"There is no version {version}: the newest is {token.position.version}. "
        "Choose one from `promus memory history`."
    )


def _anchor(event: Event, block: int) -> Anchor:
    logged = event.arguments
    return Anchor(
        version=logged["version"],
        epoch=logged["epoch"],
        tenure=logged["tenure"],
        block=block,
        cause=_CAUSES[logged["cause"]],
        keystore=logged["keystore"],
        heads={"agent": logged["agentHead"], "user": logged["userHead"]},
    )
