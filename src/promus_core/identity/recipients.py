"""Decides who can open a new keystore: the operator's wallet, a recovery code, or both."""

from promus_core import crypto
from promus_core.chain import Chain
from promus_core.identity.keystore import RECOVERY, UNLOCK, unlock_key, unlock_message
from promus_core.identity.recovery import RecoveryNeeded, recovery_key
from promus_core.wallet import OperatorWallet

_DELEGATION = b"\xef\x01\x00"  # EIP-7702: the account has code, and still its own key


async def is_contract(chain: Chain, address: str) -> bool:
    code = await chain.code(address)
    return bool(code) and not code.startswith(_DELEGATION)


async def ask_unlock_key(
    operator: OperatorWallet, chain_id: int, contract: str, salt: bytes
) -> bytes | None:
    """None if the wallet gives no plain ECDSA signature."""
    signature = await operator.sign_typed_data(unlock_message(chain_id, contract, salt))
    return unlock_key(signature, salt) if len(signature) == 65 else None


async def steady_unlock_key(
    chain: Chain, operator: OperatorWallet, contract: str, salt: bytes
) -> bytes | None:
    """The unlock key, or None if the wallet cannot be relied on to give it again."""
    if await is_contract(chain, operator.address):
        return None  # its signers can change, whatever it signs today
    asking = (operator, chain.network.chain_id, contract, salt)
    key = await ask_unlock_key(*asking)
    return key if key and key == await ask_unlock_key(*asking) else None


def recovery_public_key(code: str | None) -> bytes | None:
    return None if code is None else crypto.public_key(recovery_key(code))


def recipients_for(unlock: bytes | None, recovery: bytes | None) -> list[tuple[str, bytes]]:
    """`unlock` is a private key, and `recovery` a public one."""
    if not (unlock or recovery):
        raise RecoveryNeeded(
            "The operator's wallet is a contract, or signs the same message differently each "
            "time, so it could never unlock the agent. Nothing was sent. Give a recovery code."
        )
    keys = {UNLOCK: unlock and crypto.public_key(unlock), RECOVERY: recovery}
    return [(kind, key) for kind, key in keys.items() if key]
