"""Reads ENS, which is on Ethereum wherever the agent is."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager

import attrs
from ens import AsyncENS
from ens.exceptions import ENSException, ResolverNotFound
from ens.utils import dns_encode_name, normalize_name
from eth_abi.exceptions import DecodingError
from web3.exceptions import BadFunctionCallOutput, StaleBlockchain, Web3Exception

from promus_core.chain import ETHEREUM, Chain, HttpEndpoint, Network, find_network, known_networks
from promus_core.config import Config
from promus_core.errors import ChainError, ConfigError

TOKEN_RECORD = "promus.agent"
"""The text record in which a name gives its agent's reference."""

_VARIABLE = "PROMUS_ENS_RPC_URL"
_LONGEST_NAME = 255
_EVM_COINS = 0x80000000  # ENSIP-11
_DELEGATION = b"\xef\x01\x00"  # EIP-7702: the account still has its key


def is_name(text: str) -> bool:
    """Whether it has a name's shape, as no address, amount or reference has."""
    _, dot, last = text.strip().rpartition(".")
    return bool(dot) and not last.isdecimal() and ":" not in text


def normal_name(text: str) -> str:
    """The one spelling that ENS knows, by ENSIP-15, which also refuses look-alike letters."""
    try:
        if is_name(text) and len(text) <= _LONGEST_NAME:
            name: str = normalize_name(text.strip())
            dns_encode_name(name)  # which refuses a label that is too long
            return name
    except (ENSException, OverflowError, ValueError):
        pass
    shown = ascii(text) if len(text) < 64 else "That"  # 64 digits may be a pasted key
    raise ConfigError(f"{shown} is not a valid ENS name. Write it like agent.you.eth.")


class Ens:
    """Takes normal names. Those that are served off chain do not resolve."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self._ens = AsyncENS(chain.web3.provider, middleware=())

    def coin_type(self, chain_id: int) -> int | None:
        """The key of a name's address on that chain. None where it is the plain address."""
        is_plain = chain_id == self.chain.network.chain_id or chain_id >= _EVM_COINS
        return None if is_plain else _EVM_COINS | chain_id

    async def text(self, name: str, key: str) -> str:
        with self._reading(name):
            try:
                return str(await self._ens.get_text(name, key))
            except ResolverNotFound:
                return ""

    async def address(self, name: str, coin_type: int | None = None) -> str | None:
        with self._reading(name):
            address: str | None = await self._ens.address(name, coin_type)
        return address

    async def address_on(self, name: str, chain_id: int) -> str:
        """Where to pay the name on that chain."""
        coin_type = self.coin_type(chain_id)
        if address := await self.address(name, coin_type):
            return address
        if not (coin_type and (address := await self.address(name))):
            raise ConfigError(f"{name} has no address in ENS. Check the name.")
        if (code := await self.chain.code(address)) and not code.startswith(_DELEGATION):
            raise ConfigError(
                f"{name} is a contract on {self.chain.network.name}, and may not exist on chain "
                f"{chain_id}. Ask its owner for an address there."
            )
        return address

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (BadFunctionCallOutput, StaleBlockchain) as error:
            raise ChainError(
                f"The endpoint for {self.chain.network.name} has no ENS, or is days behind. "
                f"Set {_VARIABLE} to another."
            ) from error
        except (Web3Exception, DecodingError, OverflowError, TypeError, ValueError) as error:
            raise ChainError(
                f"ENS gave no usable answer about {name}. Check the name, or {_VARIABLE}."
            ) from error


def ens_url(config: Config) -> str:
    """The endpoint of the ENS that goes with the config's network; Ethereum's, if it names none."""
    home = find_network(config) if config.network else ETHEREUM
    if url := os.environ.get(_VARIABLE, "").strip() or home.ens_rpc_url:
        return url
    raise ConfigError(
        f"The {'' if home.faucet else 'network '}{home.name} has no ENS. Use a reference or an "
        f"address, or set {_VARIABLE} to a chain that has it."
    )


@asynccontextmanager
async def open_ens(config: Config) -> AsyncIterator[Ens]:
    url, home = ens_url(config), find_network(config)
    async with aclosing(HttpEndpoint(url, variable=_VARIABLE)) as endpoint:
        chain_id = await endpoint.chain_id()
        if home.mainnet and chain_id != ETHEREUM.chain_id:
            raise ConfigError(
                f"{home.name} has real money, and names on chain {chain_id} are anyone's for the "
                f"asking. Set {_VARIABLE} to an endpoint for Ethereum."
            )
        known = {each.chain_id: each for each in known_networks(config).values()}
        network = known.get(chain_id) or Network(f"chain {chain_id}", chain_id, mainnet=True)
        yield Ens(Chain(attrs.evolve(network, rpc_url=url, rpc_variable=_VARIABLE), endpoint))
