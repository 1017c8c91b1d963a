"""Finds the syncs that no checkpoint records: a sync cannot carry its own entry in the ledger."""

from promus_core.chain import Chain, Ref
from promus_core.ledger import Kind, Ledger, Outcome


async def count_unrecorded_syncs(chain: Chain, ref: Ref, wallet: str, ledger: Ledger) -> int:
    """How many nonces that lack a record went to syncs. It stops at the first that did not."""
    end = await chain.nonce(wallet)
    records = ledger.transactions.before_nonce(wallet, end)
    unmined = (Outcome.PENDING, Outcome.SUPERSEDED)
    mined = {each.nonce: each for each in records if each.outcome not in unmined}
    wanted, found = ledger.unexplained(wallet, end), 0
    newest = (await chain.read(ref.nft.call("agentOf", ref.token)))["changedAtBlock"]
    block, later_sync = newest, None
    for nonce in reversed(range(end)):
        if found == wanted:
            break
        if record := mined.get(nonce):
            if (record.kind, record.outcome) == (Kind.SYNC, Outcome.CONFIRMED):
                later_sync = record.tx
            continue
        # The nearest later sync is where the search starts, however old the gap is.
        if later_sync and (receipt := await chain.receipt(later_sync)):
            block, later_sync = min(block, receipt.block), None
        if not (block := await _block_of_sync(chain, ref, wallet, nonce, block)):
            break
        found += 1
    return found


async def _block_of_sync(chain: Chain, ref: Ref, wallet: str, nonce: int, block: int) -> int | None:
    """Walks the token's history back from `block`, for a change that used this nonce."""
    while events := await chain.events(ref.nft, "HeadsChanged", block, block, agentId=ref.token):
        for event in reversed(events):
            sent = await chain.request("eth_getTransactionByHash", event.log.transaction)
            is_ours = sent and sent["from"].lower() == wallet.lower()
            if is_ours and (used := int(sent["nonce"], 16)) <= nonce:
                return block if used == nonce else None
        if not 0 < (previous := events[0].arguments["previousBlock"]) < block:
            break
        block = previous
    return None
