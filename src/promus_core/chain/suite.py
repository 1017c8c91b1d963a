"""The contracts of one network: others' that Promus depends on, and its own that follow."""

from functools import cache, cached_property

from promus_core.chain.contracts import CONTRACTS, Contract, bundled
from promus_core.chain.networks import DEVNET, Network
from promus_core.errors import ConfigError

# Promus's own, in order of deployment. A network has those whose dependencies it names.
_OWN = ("vault", "pulse", "router")
_DEPENDENCIES = ("identity_registry", "reputation_registry")


class MissingDependency(ConfigError):
    """The network's table has no address for a contract that this needs."""


class Suite:
    """Asking for a contract whose dependencies the network lacks raises `MissingDependency`."""

    def __init__(self, network: Network) -> None:
        self._network = network

    @cached_property
    def identity_registry(self) -> Contract:
        return bundled("IdentityRegistry").at(self._address("identity_registry"))

    @cached_property
    def reputation_registry(self) -> Contract:
        return bundled("ReputationRegistry").at(self._address("reputation_registry"))

    @cached_property
    def vault(self) -> Contract:
        return bundled("PromusVault", self.identity_registry.address)

    @cached_property
    def pulse(self) -> Contract:
        return bundled("Pulse", self.vault.address, self.reputation_registry.address)

    @cached_property
    def pool_manager(self) -> str:
        return self._address("pool_manager")

    @cached_property
    def router(self) -> Contract:
        return bundled("PulseRouter", self.pool_manager, self.pulse.address)

    @cached_property
    def own(self) -> tuple[Contract, ...]:
        """What `deploy` and the devnet install, and the wallet calls only as housekeeping."""
        return (*CONTRACTS, *self._available(_OWN))

    @cached_property
    def dependencies(self) -> tuple[Contract, ...]:
        return tuple(self._available(_DEPENDENCIES))

    @cached_property
    def stand_ins(self) -> dict[str, bytes]:
        """The code, by address, that a local chain gets in place of the public registries."""
        local = (DEVNET.identity_registry, DEVNET.reputation_registry)
        return {
            contract.address: contract.artifact.code
            for contract in self.dependencies
            if self._network.local and contract.artifact and contract.address in local
        }

    def _available(self, names: tuple[str, ...]) -> list[Contract]:
        found = []
        for name in names:
            try:
                found.append(getattr(self, name))
            except MissingDependency:
                continue
        return found

    def _address(self, key: str) -> str:
        address: str | None = getattr(self._network, key)
        if address is None:
            raise MissingDependency(
                f"Promus knows no {key.replace('_', ' ')} on {self._network.name}. "
                f"Set {key} under [networks.{self._network.name}] in config.toml."
            )
        return address


@cache
def suite_of(network: Network) -> Suite:
    return Suite(network)
