"""Decides who can open a new keystore: the operator's wallet, a recovery code, or both."""

import os

import attrs

from promus_core import crypto
from promus_core.chain import Chain
from promus_core.identity.envelope import RECOVERY, UNLOCK
from promus_core.identity.keystore import KEYSTORE, Keys, unlock_key, unlock_message
from promus_core.identity.recovery import RecoveryNeeded, recovery_key
from promus_core.identity.signatures import ecdsa_signer, is_contract
from promus_core.wallet import OperatorWallet


@attrs.frozen
class Recipients:
    """Public keys. `unlock` follows from the operator's signature over `salt`."""

    salt: bytes
    unlock: bytes | None
    recovery: bytes | None

    @classmethod
    def of(cls, keystore: bytes) -> "Recipients":
        header = KEYSTORE.header(keystore)
        return cls(header.salt, header.public_key(UNLOCK), header.public_key(RECOVERY))

    def seal(self, keys: Keys) -> bytes:
        kinds = ((UNLOCK, self.unlock), (RECOVERY, self.recovery))
        return KEYSTORE.seal(keys, self.salt, [(kind, key) for kind, key in kinds if key])


async def new_recipients(
    chain: Chain, operator: OperatorWallet, contract: str, recovery: bytes | None
) -> Recipients:
    """With a new salt, so that no signature which leaked earlier is of any use."""
    salt, key = os.urandom(32), None
    if not await is_contract(chain, operator.address):  # whose signers can change
        asking = (operator, chain.network.chain_id, contract, salt)
        first = await ask_unlock_key(*asking)
        key = first if first and first == await ask_unlock_key(*asking) else None
    if not (key or recovery):
        raise RecoveryNeeded(
            "The operator's wallet is a contract, or signs the same message differently each "
            "time, so it could never unlock the agent. Nothing was sent. Give a recovery code."
        )
    return Recipients(salt, key and crypto.public_key(key), recovery)


async def ask_unlock_key(
    operator: OperatorWallet, chain_id: int, contract: str, salt: bytes
) -> bytes | None:
    """None unless the answer is the operator's own signature: anything else may be no secret."""
    message = unlock_message(chain_id, contract, salt)
    signature = await operator.sign_typed_data(message)
    is_own = ecdsa_signer(message, signature) == operator.address
    return unlock_key(signature, salt) if is_own else None


def recovery_public_key(code: str | None) -> bytes | None:
    return None if code is None else crypto.public_key(recovery_key(code))
