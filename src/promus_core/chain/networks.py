"""The networks that Promus knows, and those that a config adds."""

import os
from functools import partial

import attrs

from promus_core.chain.values import ETHER, parse_address
from promus_core.config import NetworkConfig, Settings, suggestion
from promus_core.errors import ConfigError

RPC_VARIABLE = "PROMUS_RPC_URL"

_ETHEREUM_URL = "https://ethereum-rpc.publicnode.com"
_SEPOLIA_URL = "https://ethereum-sepolia-rpc.publicnode.com"


def _address(text: str | None) -> str | None:
    return None if text is None else parse_address(text)


@attrs.frozen
class Network:
    name: str
    chain_id: int
    rpc_url: str | None = attrs.field(default=None, repr=False)  # it may hold a key
    explorer: str | None = None
    mainnet: bool = False
    faucet: bool = False
    gas_money: int = 5 * ETHER // 1000
    """The wei that a new agent gets from its operator."""
    storage: str = "ipfs"
    """The block store to use unless another is chosen."""
    gas_per_day: int = 2 * ETHER // 1000
    """The wei that an agent may spend on fees unasked, unless its config says otherwise."""
    confirmations: int = 2
    """How many blocks must follow a log before listeners get it."""
    poll_seconds: float = 4
    local: bool = False
    """It is one node, so a block that it lacks is gone rather than late."""
    identity_registry: str | None = attrs.field(default=None, converter=_address)
    reputation_registry: str | None = attrs.field(default=None, converter=_address)
    pool_manager: str | None = attrs.field(default=None, converter=_address)
    ens_rpc_url: str | None = attrs.field(default=_ETHEREUM_URL, repr=False)
    """Where its agents' names are."""
    rpc_variable: str = RPC_VARIABLE
    """What an error tells the operator to set."""

    @property
    def label(self) -> str:
        return f"{self.name} (real money)" if self.mainnet else self.name

    def transaction_url(self, transaction: str) -> str | None:
        return self._link(f"tx/{transaction}")

    def address_url(self, address: str) -> str | None:
        return self._link(f"address/{address}")

    def _link(self, path: str) -> str | None:
        return f"{self.explorer.rstrip('/')}/{path}" if self.explorer else None


# ERC-8004's registries have one address on every mainnet that has them, and another on testnets.
_mainnet = partial(
    Network,
    mainnet=True,
    identity_registry="0x8004A169FB4a3325136EB29fA0ceB6D2e539a432",
    reputation_registry="0x8004BAa17C55a88189AE136b182e5fdA19dE9b63",
)
_testnet = partial(
    Network,
    identity_registry="0x8004A818BFB912233c491871b3d84c89A494BD9e",
    reputation_registry="0x8004B663056A597Dffe9eCcC1965A193B7388713",
    ens_rpc_url=_SEPOLIA_URL,
)
_local = partial(
    _testnet,
    local=True,
    confirmations=0,
    poll_seconds=0.5,
    gas_per_day=ETHER // 4,
    ens_rpc_url=None,
    pool_manager="0x9131B9084E6017Be19c6a0ef23f73dbB1Bf41f96",  # npm's build, once it is added
)
_ROLLUP_CONFIRMATIONS = 8  # two seconds, for a provider's nodes to agree

# The id spells PROMUS on a phone's keypad.
DEVNET = _local("devnet", 776687, faucet=True, gas_money=ETHER, storage="local")
ETHEREUM = _mainnet(
    "ethereum",
    1,
    _ETHEREUM_URL,
    "https://etherscan.io",
    pool_manager="0x000000000004444c5dc75cB358380D2e3dE08A90",
)

_BUILT_IN = (
    DEVNET,
    _local("anvil", 31337, "http://127.0.0.1:8545"),
    _testnet(
        "arbitrum-sepolia",
        421614,
        "https://sepolia-rollup.arbitrum.io/rpc",
        "https://sepolia.arbiscan.io",
        confirmations=_ROLLUP_CONFIRMATIONS,
    ),
    _testnet(
        "robinhood-testnet",
        46630,
        "https://rpc.testnet.chain.robinhood.com",
        "https://explorer.testnet.chain.robinhood.com",
        confirmations=_ROLLUP_CONFIRMATIONS,
    ),
    _mainnet(
        "arbitrum-one",
        42161,
        "https://arb1.arbitrum.io/rpc",
        "https://arbiscan.io",
        pool_manager="0x360E68faCcca8cA495c1B759Fd9EEe466db9FB32",
        confirmations=_ROLLUP_CONFIRMATIONS,
    ),
    _testnet(
        "sepolia",
        11155111,
        _SEPOLIA_URL,
        "https://sepolia.etherscan.io",
        pool_manager="0xE03A1074c86CFeDd5C142C4F04F1a1536e203543",
    ),
    ETHEREUM,
)


def known_networks(config: Settings) -> dict[str, Network]:
    networks = {network.name: network for network in _BUILT_IN}
    for name, settings in config.networks.items():
        networks[name.lower()] = _configured(name.lower(), settings, networks.get(name.lower()))
    return networks


def find_network(config: Settings, which: str | int | None = None) -> Network:
    """The network with this name or chain id, else the config's, else the devnet.

    `PROMUS_RPC_URL` replaces its endpoint.
    """
    networks = known_networks(config)
    if isinstance(which, int):
        name = _name_of(which, networks, preferred=[config.network or "", *config.networks])
    else:
        name = (which or config.network or DEVNET.name).strip().lower()
    if name not in networks:
        raise ConfigError(f"There is no network {name!r}. {suggestion(name, networks)}")
    url = os.environ.get(RPC_VARIABLE, "").strip()
    return attrs.evolve(networks[name], rpc_url=url) if url else networks[name]


def _name_of(chain_id: int, networks: dict[str, Network], preferred: list[str]) -> str:
    for name in [*map(str.lower, preferred), *networks]:
        if name in networks and networks[name].chain_id == chain_id:
            return name
    raise ConfigError(
        f"No known network has chain id {chain_id}. "
        "Add one to config.toml as [networks.NAME], with chain_id and rpc_url."
    )


def _configured(name: str, settings: NetworkConfig, built_in: Network | None) -> Network:
    if built_in and settings.chain_id not in (None, built_in.chain_id):
        raise ConfigError(
            f"networks.{name}: {name} is chain {built_in.chain_id}, not {settings.chain_id}. "
            "Give the other chain another name."
        )
    if not built_in and settings.chain_id is None:
        raise ConfigError(f"networks.{name} has no chain_id. Add it to config.toml.")
    given = attrs.asdict(settings, filter=lambda _field, value: value is not None)
    is_local = any(each.local and each.chain_id == settings.chain_id for each in _BUILT_IN)
    blank = (_local if is_local else Network)(name, 0, mainnet=True)
    try:
        return attrs.evolve(built_in or blank, **given)
    except ConfigError as error:
        raise ConfigError(f"networks.{name}: {error}") from error
