"""Operators with a wallet and a home each, and wallets that are not plain keys."""

import os
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from unittest import mock

import attrs
from eth_account import Account
from eth_account.messages import encode_typed_data
from eth_keys.backends.native.jacobian import fast_multiply
from eth_keys.constants import SECPK1_G, SECPK1_N
from eth_utils import keccak

from promus_core import Config
from promus_core.chain import AGENT_NFT, ETHER
from promus_core.devnet import open_chain
from promus_core.wallet import address_of, open_operator
from support.chains import rpc
from support.cli import Promus


@attrs.define
class Person:
    home: Path
    key: bytes = attrs.field(factory=lambda: os.urandom(32))
    more: dict = attrs.field(factory=dict)
    """Further variables of their environment."""

    @property
    def address(self):
        return address_of(self.key)

    @property
    def env(self):
        return {"PROMUS_HOME": str(self.home), "PROMUS_OPERATOR_KEY": self.key.hex(), **self.more}

    @property
    def config(self):
        return Config.load(home=self.home)

    def elsewhere(self, name):
        return attrs.evolve(self, home=self.home.with_name(name))

    def funded_on(self, anvil):
        rpc(anvil, "anvil_setBalance", self.address, hex(100 * ETHER))
        return self

    def run(self, *arguments, **options):
        return Promus()(*arguments, env=self.env, **options)

    def json(self, *arguments):
        return Promus().json(*arguments, "--yes", env=self.env)

    def fails(self, *arguments):
        """The line with which the command fails, after whatever it had shown."""
        return self.run(*arguments, "--yes", code=1).stderr.splitlines()[-1]

    def write(self, files):
        for path, text in files.items():
            place = self.config.folder.memory / path
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_text(text)

    def files(self):
        memory = self.config.folder.memory
        found = [file for file in memory.rglob("[!.]*") if file.is_file()]
        return {str(f.relative_to(memory)): f.read_text() for f in found if f.name != "MEMORY.md"}

    @contextmanager
    def acting(self):
        with mock.patch.dict(os.environ, self.env):
            yield

    @asynccontextmanager
    async def wallet(self, network="devnet"):
        config = Config(home=self.home, network=network)
        with self.acting():
            async with open_chain(config) as chain, open_operator(config, chain) as operator:
                await chain.top_up(operator.address)
                yield operator

    async def call(self, function, *arguments, network="devnet"):
        async with self.wallet(network) as operator:
            await operator.send(AGENT_NFT.call(function, *arguments))


@attrs.frozen
class Changed:
    """A real operator's wallet, with some of its methods replaced."""

    wallet: object
    methods: dict

    def __getattr__(self, name):
        return self.methods.get(name) or getattr(self.wallet, name)


def sign_with_a_random_nonce(key, message):
    """A valid signature, as a wallet without RFC 6979 or with split keys makes them."""
    signable = encode_typed_data(full_message=message)
    digest = int.from_bytes(keccak(b"\x19\x01" + signable.header + signable.body))
    nonce = int.from_bytes(os.urandom(31)) + 1
    r, y = fast_multiply(SECPK1_G, nonce)
    s = pow(nonce, -1, SECPK1_N) * (digest + r * int.from_bytes(key)) % SECPK1_N
    parity = y % 2 ^ (s > SECPK1_N // 2)
    signature = r.to_bytes(32) + min(s, SECPK1_N - s).to_bytes(32) + bytes([27 + parity])
    assert Account.recover_message(signable, signature=signature) == address_of(key)
    return signature


def answering(answers):
    """The code of a contract that gives fixed bytes for each selector, and otherwise reverts."""
    step, code, data = 28, b"", b""
    start = step * len(answers) + 3
    for number, (selector, answer) in enumerate(answers.items(), 1):
        size, offset = f"{len(answer):04x}", f"{start + len(data):04x}"
        code += bytes.fromhex(
            f"5f35 60e0 1c 63{selector.hex()} 14 15 61{step * number - 1:04x} 57"  # else jump on
            f"61{size} 80 61{offset} 5f 39 5f f3 5b"  # copy the answer out of the code, and return
        )
        assert len(code) == step * number
        data += answer
    return "0x" + (code + bytes.fromhex("5f5ffd") + data).hex()
