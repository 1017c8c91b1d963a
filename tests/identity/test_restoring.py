import os

import attrs
import pytest

from promus_core import crypto
from promus_core.devnet import Devnet
from promus_core.errors import ConfigError, IdentityError, StorageError
from promus_core.identity.host_keys import load_keys
from promus_core.identity.keystore import KEYSTORE, Keys
from promus_core.identity.recipients import ask_unlock_key
from promus_core.storage import LocalStore, digest_of
from promus_core.wallet import address_of


async def rekey(host, blocks, *, writer=None):
    """Install new keys over the same heads, as a rotation would. Returns the new wallet."""
    old, record, salt = load_keys(host.config.folder), await host.record(), os.urandom(32)
    retired = {"agent": [old.keys.agent], "user": [old.keys.user]}
    keys = attrs.evolve(Keys.generate(), retired=retired)
    async with host.operator() as operator:
        key = await ask_unlock_key(operator, old.chain_id, old.contract, salt)
    recipients = [("recovery", crypto.new_key()), ("unlock", key)]
    keystore = KEYSTORE.seal(keys, salt, [(kind, crypto.public_key(k)) for kind, k in recipients])
    await LocalStore(blocks).put({digest_of(keystore): keystore})
    wallet = address_of(keys.wallet)
    await host.as_owner(
        "rekey", 1, record | {"keystore": digest_of(keystore), "writer": writer or wallet}
    )
    async with Devnet(blocks.parent) as devnet:
        await devnet.fund(wallet, 10**18)
    return wallet


async def test_a_wrong_reference_or_operator_leaves_no_folder(first, new_host, monkeypatch):
    host = new_host()
    with pytest.raises(ConfigError, match="not an agent's reference"):
        await host.restore("ada")
    with pytest.raises(IdentityError, match=r"There is no agent .*/2 on devnet"):
        await host.restore("devnet:2")
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", os.urandom(32).hex())
    with pytest.raises(IdentityError, match=f"belongs to {first.config.identity.operator}"):
        await host.restore(first.ref)
    assert not host.config.folder.root.exists()


async def test_after_a_plain_transfer_both_sides_are_told(first, new_host, monkeypatch):
    buyer = os.urandom(32)
    await first.as_owner("transferFrom", first.config.identity.operator, address_of(buyer), 1)
    first.write({"user/new.md": "mine"})
    with pytest.raises(IdentityError, match=r"unclaimed.*promus handover finish"):
        await first.sync()
    assert len(first.files()) == 3
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", buyer.hex())
    with pytest.raises(IdentityError, match="needs a handover"):
        await new_host().restore(first.ref)


async def test_any_corrupt_or_missing_block_stops_the_restore_cleanly(first, new_host, blocks):
    host, stored = new_host(), sorted(blocks.glob("*/*"))
    assert len(stored) == 7
    for block in stored:
        whole = block.read_bytes()
        block.write_bytes(whole[:-1])
        with pytest.raises(StorageError, match=f"{block.name} is corrupt"):
            await host.restore(first.ref)
        block.unlink()
        with pytest.raises(StorageError, match=f"{block.name} is not in"):
            await host.restore(first.ref)
        block.write_bytes(whole)
        assert host.files() == {}
        assert not host.config.folder.keys_file.exists()
    await host.restore(first.ref)
    assert host.files() == first.files()


async def test_unsynced_changes_stop_a_restore_unless_discarded(first, second):
    first.write({"user/prefs.md": "coffee"})
    await first.sync()
    second.write({"agent/idea.md": "unsynced"})
    before = second.files()
    with pytest.raises(IdentityError, match=r"'agent/idea\.md'.*promus sync.*--discard-local"):
        await second.restore(first.ref)
    assert second.files() == before
    await second.restore(first.ref, discard_local=True)
    assert second.files() == first.files()


async def test_a_different_agent_is_never_replaced(first, new_host, blocks):
    other, tokenless = new_host(), new_host()
    await other.mint()
    tokenless.write({"user/a.md": "a"})
    tokenless.config.folder.config_file.write_text("plugins = []\n")
    for host in (other, tokenless):
        with pytest.raises(IdentityError, match="different agent"):
            await host.restore(first.ref, discard_local=True)

    async with Devnet(blocks.parent) as devnet:
        await devnet.reset()
    namesake = new_host()
    assert (await namesake.mint()).ref == first.ref
    with pytest.raises(IdentityError, match="different agent"):
        await first.restore(first.ref, discard_local=True)
    assert len(first.files()) == 2


async def test_after_a_rekey_a_host_catches_up_and_keeps_its_changes(first, new_host, blocks):
    old_wallet, new_wallet = first.config.identity.agent, await rekey(first, blocks)
    first.write({"user/new.md": "new"})
    with pytest.raises(IdentityError, match="other keys than this host"):
        await first.sync()
    with pytest.raises(IdentityError, match="unsynced"):
        await first.restore(first.ref)
    assert (await first.sync()).changed == 1
    assert (first.config.folder.root / f"keys-{old_wallet}.json").exists()

    host = new_host()
    assert (await host.restore(first.ref)).identity.agent == new_wallet
    assert host.files() == first.files()


async def test_keys_that_are_not_the_writers_are_refused(first, new_host, blocks):
    await rekey(first, blocks, writer=address_of(os.urandom(32)))
    with pytest.raises(IdentityError, match="but the token's writer is"):
        await new_host().restore(first.ref)


async def test_damaged_keys_are_named_and_can_be_replaced(first):
    keys_file = first.config.folder.keys_file
    keys_file.write_text(keys_file.read_text()[:200])
    with pytest.raises(IdentityError, match="is damaged"):
        await first.sync()
    keys_file.unlink()
    with pytest.raises(IdentityError, match="promus restore"):
        await first.sync()
    await first.restore(first.ref)
    assert (await first.sync()).tx is None
