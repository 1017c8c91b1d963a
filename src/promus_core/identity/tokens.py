"""What the chain says of an agent."""

import attrs

from promus_core.chain import ZERO_ADDRESS, Chain, Receipt, Ref, Reverted, RpcError
from promus_core.config import Config
from promus_core.errors import ConfigError, IdentityError
from promus_core.snapshot import Baseline, Position


@attrs.frozen(kw_only=True)
class Token:
    """`writer` is None while the token is unclaimed. `heads` are by slot."""

    ref: Ref
    owner: str
    writer: str | None
    keystore: bytes
    heads: dict[str, bytes]
    active_host: bytes
    epoch: int
    tenure: int
    position: Position

    def is_ahead_of(self, base: Baseline) -> bool:
        return self.heads != base.heads and self.position.version >= base.position.version


def own_ref(config: Config) -> Ref:
    if config.identity is None:
        raise ConfigError(f"The agent {config.name!r} has no token. Make one with `promus init`.")
    return Ref.parse(config.identity.ref, config)


def host_word(host_id: str) -> bytes:
    """A host's id as the token's `activeHost` holds it."""
    return bytes.fromhex(host_id).ljust(32, b"\0")


async def read_token(chain: Chain, ref: Ref) -> Token:
    if ref.chain_id != chain.network.chain_id:
        raise ConfigError(
            f"{ref} is on chain {ref.chain_id}, but {chain.network.name} is chain "
            f"{chain.network.chain_id}. Correct `network` in config.toml."
        )
    try:
        record = await chain.read(ref.nft.call("agentOf", ref.token))
    except Reverted as error:
        raise IdentityError(
            f"There is no agent {ref} on {chain.network.name}. Check the reference and the network."
        ) from error
    return Token(
        ref=ref,
        owner=record["owner"],
        writer=None if record["writer"] == ZERO_ADDRESS else record["writer"],
        keystore=record["keystore"],
        heads={"agent": record["agentHead"], "user": record["userHead"]},
        active_host=record["activeHost"],
        epoch=record["epoch"],
        tenure=record["tenure"],
        position=Position(record["version"], record["changedAtBlock"]),
    )


def position_in(receipt: Receipt, ref: Ref) -> Position:
    [event] = ref.nft.events("HeadsChanged", receipt.logs)
    return Position(event.arguments["version"], receipt.block)


async def descends_from(chain: Chain, token: Token, base: Baseline) -> bool:
    """False if the chain has dropped the heads of `base`, in a reorg or a reset."""
    if base.position == Position() or base.heads == token.heads:
        return True
    if token.position.version <= base.position.version:
        return False
    block, ref = base.position.block, token.ref
    try:
        events = await chain.events(ref.nft, "HeadsChanged", block, block, agentId=ref.token)
    except RpcError:
        return True  # the node keeps no logs that old, and nothing that old is reorganised
    return any(
        base.heads == {"agent": event.arguments["agentHead"], "user": event.arguments["userHead"]}
        for event in events
    )
