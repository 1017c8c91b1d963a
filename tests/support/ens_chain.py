"""ENS on an anvil: the real registry and resolver from npm, at the addresses that web3 expects.

The UniversalResolver and the NameWrapper are stand-ins, from contracts/test/support.
"""

import json
from pathlib import Path

import attrs
from ens.constants import ENS_MAINNET_ADDR, UNIVERSAL_RESOLVER_ADDR
from ens.utils import dns_encode_name, label_to_hash, raw_name_to_hash
from eth_utils import keccak

from promus_core.chain import ETHER, Contract, to_hex
from support.chains import rpc
from support.programs import TOOLS, missing

_PACKAGES = TOOLS / "solidity" / "node_modules" / "@ensdomains"
_STAND_INS = Path(__file__).with_name("artifacts")
_ROOT_OWNER = "0x" + "e5" * 20


@attrs.frozen
class Ens:
    url: str
    registry: Contract
    resolver: Contract
    wrapper: Contract

    def give(self, name, owner, *, wrapped=False):
        """Make `owner` the holder of a name such as you.eth, with the public resolver."""
        label, parent = name.split(".")
        record = (raw_name_to_hash(parent), label_to_hash(label), owner, self.resolver.address, 0)
        self.send(_ROOT_OWNER, self.registry.call("setSubnodeRecord", *record))
        if wrapped:
            self.send(owner, self.registry.call("setApprovalForAll", self.wrapper.address, True))
            wrap = self.wrapper.call("wrap", dns_encode_name(name), owner, self.resolver.address)
            self.send(owner, wrap)

    def send(self, sender, call):
        """Make a call as any account."""
        _transact(self.url, sender, to=call.to, data=to_hex(call.data))


def install_ens(url):
    """Put ENS on the anvil at `url`, with `eth` and no names under it."""
    if not _PACKAGES.exists():
        missing("ENS")
    registry = _read(_PACKAGES / "ens/build/contracts/ENSRegistry.json")
    resolver = _read(_PACKAGES / "resolver/build/contracts/PublicResolver.json")
    wrapper = _read(_STAND_INS / "NameWrapper.json")
    universal = _read(_STAND_INS / "UniversalResolver.json")

    rpc(url, "anvil_setCode", UNIVERSAL_RESOLVER_ADDR, universal["deployed_bytecode"])
    rpc(url, "anvil_setCode", ENS_MAINNET_ADDR, registry["deployedBytecode"])
    root_record = to_hex(keccak(bytes(64)))
    rpc(url, "anvil_setStorageAt", ENS_MAINNET_ADDR, root_record, "0x" + _word(_ROOT_OWNER))

    resolver_code = resolver["bytecode"] + _word(ENS_MAINNET_ADDR)
    ens = Ens(
        url,
        Contract("ENSRegistry", ENS_MAINNET_ADDR, registry["abi"]),
        Contract("PublicResolver", _create(url, resolver_code), resolver["abi"]),
        Contract("NameWrapper", _create(url, wrapper["bytecode"]), wrapper["abi"]),
    )
    eth = ens.registry.call("setSubnodeOwner", bytes(32), label_to_hash("eth"), _ROOT_OWNER)
    ens.send(_ROOT_OWNER, eth)
    return ens


def _read(path):
    return json.loads(path.read_bytes())


def _word(address):
    return address.removeprefix("0x").zfill(64)


def _create(url, code):
    return _transact(url, _ROOT_OWNER, data=code)["contractAddress"]


def _transact(url, sender, **message):
    rpc(url, "anvil_addBalance", sender, hex(ETHER))
    rpc(url, "anvil_impersonateAccount", sender)
    receipt = rpc(url, "eth_sendTransactionSync", {"from": sender, **message})
    rpc(url, "anvil_stopImpersonatingAccount", sender)
    assert receipt["status"] == "0x1"
    return receipt
