"""Who decides disputes: the agent that a setting names, nobody, or the devnet's own steward."""

from contextlib import suppress

from eth_account import Account

from promus_core import Chain, ChainError, ConfigError, PluginContext, crypto
from promus_core.chain import AGENT_NFT, DEVNET, Call, to_hex
from promus_core.locks import Locks
from promus_core.storage import digest_of
from promus_core.wallet import address_of
from promus_plugin_comms.directory import Directory, Party

NOBODY = Party(0, 0)

_SALT = digest_of(crypto.label("devnet-steward"))


def devnet_key(role: str) -> bytes:
    """The devnet steward's keys are no secret, so that every home can find it and rule as it."""
    return crypto.derive_key(_SALT, b"", f"devnet-steward/{role}")


class Stewards:
    def __init__(self, ctx: PluginContext, directory: Directory) -> None:
        self._ctx = ctx
        self._directory = directory
        self._chain = ctx.require(Chain)
        self._on_devnet = directory.chain_id == DEVNET.chain_id

    async def find(self, choice: str | None) -> Party | None:
        """None for the devnet's steward, while no job has named it yet."""
        word = (choice or "devnet").strip().lower()
        if word == "none":
            return NOBODY
        if choice and word != "devnet":
            token, tenure = self._directory.parse(choice)
            return Party(token, tenure or 1)
        if not self._on_devnet:
            raise ConfigError(
                f"{self._chain.network.name} has no default steward. Set `steward` under "
                '[plugin.comms] to an agent that you trust with disputes, or to "none".'
            )
        token = await self._chain.read(
            AGENT_NFT.call("tokenOf", address_of(devnet_key("owner")), _SALT)
        )
        return Party(token, 1) if token else None

    async def appoint(self, choice: str | None) -> Party:
        steward = await self.find(choice) or await self._mint_devnets()
        if steward != NOBODY:
            await self._directory.addressee(*steward)
        return steward

    async def is_devnets(self, steward: Party) -> bool:
        return self._on_devnet and steward == await self.find(None)

    def open_as_devnets(self, sealed: bytes) -> bytes | None:
        with suppress(ValueError):
            return crypto.unwrap(devnet_key("inbox"), sealed)
        return None

    async def send_as_devnets(self, call: Call) -> None:
        """The devnet mines at once and gives money away, so this needs no journal."""
        chain, owner = self._chain, Account.from_key(devnet_key("owner"))
        async with Locks(self._ctx.config.home / "operator" / "locks").hold("devnet-steward"):
            await chain.top_up(owner.address)
            signed = owner.sign_transaction(
                {
                    "chainId": DEVNET.chain_id,
                    "nonce": await chain.nonce(owner.address),
                    "to": call.to,
                    "data": call.data,
                    "gas": await chain.estimate_gas(call, owner.address),
                    "gasPrice": 2 * (await chain.fees()).price,
                }
            )
            sent = await chain.request("eth_sendRawTransaction", to_hex(signed.raw_transaction))
        if not ((receipt := await chain.receipt(sent)) and receipt.succeeded):
            raise ChainError(f"{call} failed in {sent}. Look at the job again.")

    async def _mint_devnets(self) -> Party:
        """Only when a job first needs it, so that a new devnet's first agent is token 1."""
        setup = {
            "keystore": _SALT,  # it has no memory, and its keys need no keeping
            "agentHead": bytes(32),
            "userHead": bytes(32),
            "writer": address_of(devnet_key("wallet")),
            "inboxKey": crypto.public_key(devnet_key("inbox")),
            "activeHost": bytes(32),
        }
        try:
            await self.send_as_devnets(AGENT_NFT.call("mint", _SALT, setup))
        except ChainError:
            if await self.find(None) is None:  # or else another home got there first
                raise
        steward = await self.find(None)
        assert steward
        return steward
