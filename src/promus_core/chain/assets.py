"""ETH and ERC-20 tokens."""

import re
from contextlib import suppress
from decimal import Decimal

import attrs

from promus_core.amounts import ETHER_DECIMALS, format_amount, parse_amount
from promus_core.chain.client import Chain
from promus_core.chain.contracts import Contract
from promus_core.chain.errors import Unreachable
from promus_core.chain.signatures import parse_function
from promus_core.chain.values import ZERO_ADDRESS, parse_address
from promus_core.errors import ChainError, ConfigError

_FUNCTIONS = (
    "symbol()(string)",
    "decimals()(uint8)",
    "balanceOf(address owner)(uint256)",
    "allowance(address owner, address spender)(uint256)",
    "transfer(address to, uint256 amount)",
    "approve(address spender, uint256 amount)",
)
ERC20 = Contract("ERC-20", ZERO_ADDRESS, [parse_function(each) for each in _FUNCTIONS])

# A token names itself, so its symbol must not pass for ETH, or for a sentence of ours.
_SYMBOL = re.compile(r"(?!ETH$)[A-Z][A-Z0-9.-]{0,11}", re.IGNORECASE | re.ASCII)
_NAMELESS = "tokens"


@attrs.frozen
class Asset:
    address: str | None
    """None for ETH."""
    symbol: str
    decimals: int

    @property
    def key(self) -> str:
        return self.address or "ETH"

    @property
    def contract(self) -> Contract:
        assert self.address, "ETH has no contract"
        return ERC20.at(self.address)

    def parse(self, amount: str | Decimal) -> int:
        return parse_amount(amount, self.decimals)

    def format(self, units: int) -> str:
        """With the token's address, since anyone can copy a symbol."""
        text = f"{format_amount(units, self.decimals)} {self.symbol}"
        return f"{text} (token {self.address})" if self.address else text

    async def balance(self, chain: Chain, owner: str) -> int:
        if self.address is None:
            return await chain.balance(owner)
        return int(await chain.read(self.contract.call("balanceOf", owner)))


ETH = Asset(None, "ETH", ETHER_DECIMALS)


async def read_asset(chain: Chain, token: str | None) -> Asset:
    """ETH for None, "ETH" or the zero address, and otherwise the token at that address."""
    if token is None or token.strip().upper() in ("", "ETH", ZERO_ADDRESS.upper()):
        return ETH
    if not token.strip().lower().startswith("0x"):
        raise ConfigError("Name a token by its contract's address, since anyone can copy a symbol.")
    contract = ERC20.at(parse_address(token))
    missing = f"There is no ERC-20 token at {contract.address} on {chain.network.name}."
    if not await chain.code(contract.address):
        raise ConfigError(f"{missing} Check the address and the network.")
    try:
        decimals = await chain.read(contract.call("decimals"))
    except Unreachable:
        raise
    except ChainError as error:
        raise ConfigError(f"{missing} That contract gives no decimals.") from error
    symbol = ""
    with suppress(ChainError):  # it is optional, and some old tokens give bytes
        symbol = await chain.read(contract.call("symbol"))
    return Asset(contract.address, symbol if _SYMBOL.fullmatch(symbol) else _NAMELESS, decimals)
