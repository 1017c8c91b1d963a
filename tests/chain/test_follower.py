import asyncio
import json
from contextlib import aclosing

import attrs
import pytest

from chain.samples import mint, minted, new_address
from promus_core.chain import (
    AGENT_NFT,
    Chain,
    HttpEndpoint,
    LogFilter,
    LogFollower,
    RateLimited,
    RpcError,
    Unreachable,
    find_network,
    to_hex,
)
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.errors import ConfigError
from support.chains import rpc, running_anvil
from support.rpc_proxy import KEY, proxy_to
from wallet.faults import answer, host, lose_request

SOURCE, TOPIC = "0x" + "ab" * 20, b"t" * 32
WANTED = LogFilter(SOURCE, ((TOPIC,),))


class Hasty(Clock):
    def __init__(self, ahead=0):
        self.ahead, self.slept = ahead, []

    def now(self):
        return super().now() + self.ahead

    async def sleep(self, seconds):
        self.slept.append(seconds)
        await asyncio.sleep(0)


class Node:
    """An anvil with a contract that logs the number that it is sent."""

    def __init__(self, url):
        self.url, self._sender = url, rpc(url, "eth_accounts")[0]
        rpc(url, "anvil_setCode", SOURCE, f"0x5f355f527f{TOPIC.hex()}60205fa1")

    def emit(self, *numbers):
        for number in numbers:
            message = {"from": self._sender, "to": SOURCE, "data": to_hex(number.to_bytes(32))}
            rpc(self.url, "eth_sendTransactionSync", message | {"gas": hex(50_000)})

    def skip(self, blocks):
        rpc(self.url, "anvil_mine", hex(blocks), "0x0")

    def chain(self, url=None, **facts):
        network = attrs.evolve(find_network(Config(), "anvil"), **facts)
        return Chain(network, HttpEndpoint(url or self.url), retry_pauses=())


@pytest.fixture(scope="module")
def own_anvil():
    with running_anvil() as url:
        yield url


@pytest.fixture
def node(own_anvil):
    empty = rpc(own_anvil, "evm_snapshot")
    yield Node(own_anvil)
    rpc(own_anvil, "evm_revert", empty)


class Listener:
    """Starts anew from its stored cursor each time, and voids what a rewind voids."""

    def __init__(self, chain, **options):
        self.chain, self.options = chain, {"clock": Hasty(), **options}
        self.cursor, self.logs, self.rewinds = None, [], []

    async def catch_up(self):
        follower = LogFollower(self.chain, WANTED, cursor=self.cursor, **self.options)
        async for batch in follower.catch_up():
            if batch.rewound_to is not None:
                self.rewinds.append(batch.rewound_to)
                self.logs = [log for log in self.logs if log.block < batch.rewound_to]
            self.logs += batch.logs
            self.cursor = json.loads(json.dumps(batch.cursor))
        return [int.from_bytes(log.data) for log in self.logs]


async def test_events_come_once_in_order_and_decode_on_request(network):
    async with host(network) as (operator, chain, wire):
        start = await chain.block_number() + 1
        tokens = [minted(await operator.send(mint(new_address(), bytes([n]) * 32))) for n in (1, 2)]
        filters = (
            LogFilter.of(AGENT_NFT, "Minted", agentId=tokens),
            LogFilter.of(AGENT_NFT, "Minted", "HeadsChanged", agentId=tokens[0]),
        )
        follower = LogFollower(chain, *filters, start=start)
        [batch] = [batch async for batch in follower.catch_up()]
        events = [AGENT_NFT.decode(log) for log in batch.logs]
        assert [event.arguments["agentId"] for event in events] == [tokens[0], *tokens]
        assert sorted(event.name for event in events) == ["HeadsChanged", "Minted", "Minted"]

        resumed = LogFollower(chain, *filters, cursor=batch.cursor_after(batch.logs[0]))
        assert [log async for each in resumed.catch_up() for log in each.logs] == batch.logs[1:]

        wire.asked.clear()
        assert [batch async for batch in follower.catch_up()] == []
        assert wire.asked == ["eth_getBlockByNumber"]


@pytest.mark.parametrize("wanted", [{"nobody": 1}, {"agentId": []}])
def test_a_filter_that_would_match_the_wrong_logs_is_refused(wanted):
    with pytest.raises(ConfigError, match="cannot be filtered"):
        LogFilter.of(AGENT_NFT, "Minted", **wanted)


async def test_capped_ranges_rate_limits_and_dropped_replies_miss_nothing(node):
    for number in range(8):
        node.emit(2 * number, 2 * number + 1)
        node.skip(150)
    async with proxy_to(node.url) as proxy, node.chain(proxy.url) as chain:
        proxy.widest_range, proxy.limit_every = 500, 4
        proxy.replies_to_drop["eth_getLogs"] = 1
        assert await Listener(chain).catch_up() == list(range(16))
        assert proxy.asked.count("eth_getLogs") < 12

        proxy.widest_range, proxy.limit_every, proxy.most_logs = None, None, 1
        assert await Listener(chain).catch_up() == list(range(16))


async def test_an_endpoint_that_never_serves_is_an_error_without_its_key(node):
    node.emit(1)
    async with proxy_to(node.url) as proxy, node.chain(proxy.url) as chain:
        proxy.widest_range = 0.5
        with pytest.raises(RpcError, match="allows") as got:
            await Listener(chain).catch_up()
        assert KEY not in str(got.value)
        proxy.limit_every = 1
        with pytest.raises(RateLimited):
            await Listener(chain).catch_up()


@pytest.mark.parametrize("replacements", [1, 3, 5])
async def test_a_reorg_rewinds_whether_the_new_chain_is_shorter_or_longer(node, replacements):
    async with node.chain() as chain:
        listener = Listener(chain)
        for number in range(20):
            if number == 17:
                fork = rpc(node.url, "evm_snapshot")
            node.emit(number)
            await listener.catch_up()
        assert len(listener.cursor["marks"]) <= 6
        rpc(node.url, "evm_revert", fork)
        node.emit(*range(100, 100 + replacements))
        assert await listener.catch_up() == [*range(17), *range(100, 100 + replacements)]
        [rewound_to] = listener.rewinds
        assert 10 < rewound_to <= 18


async def test_a_reorg_in_the_middle_of_a_pass_is_found_by_the_next(node):
    fork = rpc(node.url, "evm_snapshot")
    node.emit(1, 2, 3)
    async with proxy_to(node.url) as proxy, node.chain(proxy.url) as chain:
        proxy.widest_range = 2
        listener = Listener(chain)
        async with aclosing(LogFollower(chain, WANTED).catch_up()) as batches:
            first = await anext(batches)
        listener.cursor, listener.logs = first.cursor, list(first.logs)
        rpc(node.url, "evm_revert", fork)
        node.emit(4, 5, 6)
        assert (len(first.logs), await listener.catch_up()) == (1, [4, 5, 6])


async def test_logs_wait_for_confirmations_or_for_an_idle_chain(node):
    async with node.chain(confirmations=2) as chain:
        node.emit(1)
        clock = Hasty((await chain.block()).timestamp - Clock().now())
        listener = Listener(chain, clock=clock)
        assert await listener.catch_up() == []
        node.emit(2, 3)
        assert await listener.catch_up() == [1]
        clock.ahead += 60
        assert await listener.catch_up() == [1, 2, 3]


async def test_a_node_that_is_behind_is_no_reorg(node):
    node.emit(1)
    behind = rpc(node.url, "evm_snapshot")
    node.emit(2)
    async with node.chain(local=False) as chain:
        listener = Listener(chain)
        await listener.catch_up()
        rpc(node.url, "evm_revert", behind)
        assert (await listener.catch_up(), listener.rewinds) == ([1, 2], [])


async def test_following_outlasts_a_short_outage_and_reports_a_long_one(on_devnet):
    async with host(on_devnet) as (operator, chain, wire):
        clock, start = Hasty(), await chain.block_number() + 1
        follower = LogFollower(chain, LogFilter.of(AGENT_NFT, "Minted"), start=start, clock=clock)

        async def down_twice(forward, params):
            return await (lose_request if len(clock.slept) < 2 else lambda f, _: f())(
                forward, params
            )

        receipt = await operator.send(mint(new_address()))
        wire.faults["eth_getBlockByNumber"] = down_twice
        async with aclosing(follower.follow()) as batches:
            assert [log.transaction for log in (await anext(batches)).logs] == [receipt.hash]
            wire.faults["eth_getBlockByNumber"] = answer(result={"number": "nonsense"})
            with pytest.raises(Unreachable):
                await anext(batches)
        assert clock.slept == [1, 2, chain.network.poll_seconds, 1, 2, 4, 8, 16]
