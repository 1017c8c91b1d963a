"""The keys that a host caches, so that the agent restarts without its operator."""

import attrs
import msgspec

from promus_core.chain import Ref
from promus_core.config import Config, Identity
from promus_core.errors import IdentityError
from promus_core.files import write_atomically
from promus_core.home import AgentFolder
from promus_core.identity.keystore import Keys
from promus_core.identity.tokens import own_ref
from promus_core.snapshot import disk_errors
from promus_core.wallet import address_of


@attrs.frozen(kw_only=True, repr=False)
class HostKeys:
    """`keystore` is the sealed block. `token` is 0 until a mint has been seen to end."""

    chain_id: int
    contract: str
    token: int
    operator: str
    minted_here: bool
    keys: Keys
    keystore: bytes

    @property
    def ref(self) -> Ref:
        return Ref(self.chain_id, self.contract, self.token)

    @property
    def agent(self) -> str:
        return address_of(self.keys.wallet)

    @property
    def identity(self) -> Identity:
        return Identity(ref=str(self.ref), operator=self.operator, agent=self.agent)

    def save(self, folder: AgentFolder) -> None:
        """Keys that these replace are kept, since their wallet may still hold money."""
        old = load_keys(folder)
        with disk_errors():
            if old and old.keys.wallet != self.keys.wallet:
                kept = folder.keys_file.with_stem(f"keys-{old.agent}")
                write_atomically(kept, msgspec.json.encode(old), durable=True)
            write_atomically(folder.keys_file, msgspec.json.encode(self), durable=True)


def load_keys(folder: AgentFolder) -> HostKeys | None:
    with disk_errors():
        try:
            return msgspec.json.decode(folder.keys_file.read_bytes(), type=HostKeys)
        except FileNotFoundError:
            return None
        except ValueError:
            raise IdentityError(
                f"{folder.keys_file} is damaged. Move it away and run `promus restore REF`."
            ) from None


def require_keys(config: Config) -> HostKeys:
    ref, cached = own_ref(config), load_keys(config.folder)
    if cached is None or cached.ref != ref:
        raise IdentityError(f"This host has no keys for {ref}. Run `promus restore {ref}`.")
    return cached


def retired_wallet_keys(config: Config) -> list[bytes]:
    """The private keys of the wallets that rotations replaced, oldest first."""
    return require_keys(config).keys.retired.get("wallet", [])


def wallet_key(config: Config) -> bytes:
    """The agent's private key, for building its `Wallet`."""
    return require_keys(config).keys.wallet
