"""What `promus deploy` adds for Pulse once the core's contracts are there."""

from contextlib import suppress

from promus_core.chain import ZERO_ADDRESS, Chain, Contract, MissingDependency
from promus_plugin_onchain.pulse.hook import bundled, hook_of

_FIRST_POLICY = {
    "minScore": 100,
    "minCount": 1,
    "minExecuted": 0,
    "venue": ZERO_ADDRESS,
    "attesters": [ZERO_ADDRESS],
}


def gate_of(chain: Chain, owner: str) -> Contract:
    """An operator's own gate. It trusts every attester until they call its `setPolicy`."""
    return bundled("PulseGate", chain.contracts.pulse.address, owner, _FIRST_POLICY)


def pulse_contracts(chain: Chain, operator: str) -> list[Contract]:
    """The gate and the hook, as far as the network has what they depend on."""
    found = []
    with suppress(MissingDependency):
        found.append(gate_of(chain, operator))
        found.append(hook_of(chain.contracts.router.address))
    return found
