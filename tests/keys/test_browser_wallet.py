"""A browser wallet: its page in real Chromium, and its transactions on anvil."""

import asyncio
import json
import logging
import queue
import webbrowser
from contextlib import asynccontextmanager

import aiohttp
import attrs
import pytest
from eth_account import Account
from playwright.async_api import async_playwright, expect
from yarl import URL

from promus_core import Config, create_agent
from promus_core.chain import Call, build_call
from promus_core.config import WalletConfig
from promus_core.devnet import open_chain
from promus_core.errors import WalletError
from promus_core.handover import accept_handover, request_handover
from promus_core.keys import RecoveryNeeded, new_recovery_code
from promus_core.redaction import redact
from promus_core.wallet import Pending, Refused, Superseded, open_operator
from promus_core.wallet.operators import open_page
from support.chains import rpc
from support.people import Person, answering
from support.programs import program

PROVIDER = """
const provider = {
  async request({ method, params }) {
    const answer = await window.askWallet(method, params);
    if ("error" in answer) throw { message: answer.error, code: answer.code };
    return answer.result;
  },
};
"""
ANNOUNCED = """
const wrong = { request: () => Promise.reject(new Error("the wrong wallet")) };
window.ethereum = wrong;
addEventListener("eip6963:requestProvider", () => {
  const twice = [["Test Wallet", provider], ["Test Wallet", provider]];
  for (const [name, each] of [["<b>Other</b>", wrong], ...twice]) {
    const detail = { info: { uuid: name, name }, provider: each };
    dispatchEvent(new CustomEvent("eip6963:announceProvider", { detail }));
  }
});
"""
BROWSER = {"PROMUS_OPERATOR_WALLET": "browser", "PROMUS_STORAGE_BACKEND": "local"}


@attrs.define
class Extension:
    """Keeps a wallet's rules: it starts on Ethereum, and signs only for the chain it is on."""

    key: bytes
    url: str
    account: str = attrs.Factory(lambda self: Account.from_key(self.key).address, takes_self=True)
    chain: int = 1
    known: set = attrs.Factory(lambda: {1})
    declines: bool = False
    sent: list = attrs.Factory(list)

    def ask(self, method, params):
        match method, params:
            case "eth_requestAccounts", []:
                return {"result": [self.account.lower()]}
            case "eth_chainId", []:
                return {"result": hex(self.chain)}
            case "wallet_addEthereumChain", [{"chainId": chain, "rpcUrls": [self.url]}]:
                self.known.add(int(chain, 16))
                return {"result": None}
            case "wallet_switchEthereumChain", [{"chainId": chain}]:
                if int(chain, 16) not in self.known:
                    return {"error": "Unrecognized chain ID", "code": 4902}
                self.chain = int(chain, 16)
                return {"result": None}
            case _ if self.declines:
                return {"error": "User rejected the request.", "code": 4001}
            case "eth_signTypedData_v4", [self.account, str(text)]:
                message = json.loads(text)
                assert message["domain"]["chainId"] == self.chain
                signed = Account.sign_typed_data(self.key, full_message=message)
                return {"result": signed.signature.to_0x_hex()}
            case "eth_sendTransaction", [{"from": self.account} as transaction]:
                assert int(transaction["chainId"], 16) == self.chain
                self.sent.append(transaction)
                return {"result": self.send(transaction)}
        return {"error": "Unsupported method", "code": 4200}

    def send(self, transaction):
        rpc(self.url, "anvil_impersonateAccount", self.account)
        return rpc(self.url, "eth_sendTransaction", transaction)


@pytest.fixture
def person(on_anvil, anvil, tmp_path):
    return Person(tmp_path / "person", more=BROWSER).funded_on(anvil)


@pytest.fixture
def extension(person, anvil):
    return Extension(person.key, anvil)


def socket_url(page_url):
    return URL(page_url).with_path(f"/socket/{URL(page_url).fragment}")


@asynccontextmanager
async def connected(person, extension, **settings):
    """The operator, with a plain socket in the page's place."""

    async def relay(url):
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(socket_url(url), origin=str(URL(url).origin())) as socket,
        ):
            async for message in socket:
                request = message.json()
                await socket.send_json(extension.ask(request["method"], request["params"]))

    config = Config(home=person.home, network="anvil", **settings)
    async with asyncio.TaskGroup() as tasks, open_chain(config) as chain:
        with person.acting():
            opening = open_operator(
                config, chain, show_page=lambda url: tasks.create_task(relay(url))
            )
            async with opening as operator:
                yield operator


async def test_commands_sign_through_the_page_in_chromium(person, extension, monkeypatch, caplog):
    urls = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", urls.put)
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

    async def start(script, run, *arguments):
        command = asyncio.create_task(asyncio.to_thread(run, *arguments))
        page = await browser.new_page()
        await page.expose_function("askWallet", extension.ask)
        await page.add_init_script(PROVIDER + script)
        await page.goto(await asyncio.to_thread(urls.get, timeout=30))
        return command, page

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=program("chromium"), args=offline
        )

        command, page = await start(ANNOUNCED, person.json, "init", "--network", "anvil")
        await expect(page.get_by_role("button")).to_have_text(["<b>Other</b>", "Test Wallet"])
        await page.get_by_text("Test Wallet").click()
        made = await command
        assert (made["operator"], made["recovery_code"]) == (person.address, None)
        await expect(page.get_by_role("status")).to_contain_text("The command has ended")
        [warning] = [each for each in caplog.records if each.levelno == logging.WARNING]
        assert page.url in redact(warning.getMessage())

        extension.declines = True
        command, page = await start("window.ethereum = provider;", person.fails, "keys", "rotate")
        await page.get_by_text("Browser wallet").click()
        assert "declined in the wallet" in await command
        await browser.close()

    assert len(extension.sent) == 1
    person.more = BROWSER | {"PROMUS_OPERATOR_WALLET": "key"}
    person.config.folder.keys_file.unlink()
    assert person.json("restore", made["ref"])["agent"] == made["agent"]


async def test_the_page_listens_once_to_its_own_origin_with_the_secret():
    urls = []
    async with open_page(urls.append) as page, aiohttp.ClientSession() as session:
        right, origin = socket_url(urls[0]), page.origin

        async def is_refused(url, origin):
            with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
                await session.ws_connect(url, origin=origin)
            return refusal.value.status == 403

        async with session.get(origin) as response:
            assert page.secret not in await response.text()
            assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        assert await is_refused(right, "https://elsewhere.example")
        assert await is_refused(right, None)
        assert await is_refused(right.with_name("é"), origin)
        async with session.ws_connect(right, origin=origin) as socket:
            assert await is_refused(right, origin)
            asking = asyncio.create_task(page.request("Sign", "eth_chainId"))
            assert (await socket.receive_json())["method"] == "eth_chainId"
        for request in (asking, page.request("Sign", "eth_chainId")):
            with pytest.raises(WalletError, match="page was closed"):
                await request
        assert await is_refused(right, origin)


@pytest.mark.parametrize("change", ["sped up", "cancelled"])
async def test_a_transaction_that_the_wallet_replaces_is_followed(person, extension, anvil, change):
    call, hasty = Call(Person(None).address, value=5), WalletConfig(receipt_timeout_seconds=0.05)
    async with connected(person, extension, wallet=hasty) as operator:
        rpc(anvil, "evm_setAutomine", False)
        try:
            for _ in range(2):
                with pytest.raises(Pending):
                    await operator.send(call, "pay")
            [first] = extension.sent
            dearer = {
                "nonce": "0x0",
                "maxFeePerGas": hex(10**12),
                "maxPriorityFeePerGas": hex(10**11),
            }
            nothing = {"to": person.address, "value": "0x0"} if change == "cancelled" else {}
            second = extension.send(first | dearer | nothing)
            rpc(anvil, "evm_mine")
        finally:
            rpc(anvil, "evm_setAutomine", True)
        if change == "cancelled":
            with pytest.raises(Superseded):
                await operator.resume("pay")
        else:
            assert (await operator.send(call, "pay")).hash == second
        assert await operator.resume("another") is None
        extension.declines = True
        with pytest.raises(Refused):
            await operator.send(call)
    assert len(extension.sent) == 1


async def test_a_contract_wallet_needs_a_recovery_code_to_mint_or_receive(person, extension, anvil):
    valid = build_call(person.address, "isValidSignature(bytes32,bytes)", ["0x" + "00" * 32, "0x"])
    yes = valid.data[:4].ljust(32, b"\0")
    extension.account = wallet = Person(None).funded_on(anvil).address
    rpc(anvil, "anvil_setCode", wallet, answering({yes[:4]: yes}))
    seller = Person(person.home, more={"PROMUS_STORAGE_BACKEND": "local"})
    seller.more |= {"PROMUS_OPERATOR_WALLET": "key", "PROMUS_AGENT": "sold"}
    ref = seller.funded_on(anvil).json("init", "--network", "anvil")["ref"]

    async with connected(person, extension) as operator:
        with pytest.raises(RecoveryNeeded):
            await create_agent("own", network="anvil", operator=operator)
        assert extension.sent == []
        by = {"operator": operator, "recovery_code": new_recovery_code()}
        assert (await create_agent("own", network="anvil", **by)).identity.operator == wallet

        code = await request_handover(ref, **by)
        rpc(anvil, "anvil_setCode", wallet, answering({yes[:4]: bytes(32)}))
        assert "does not bear the signature" in seller.fails("handover", "offer", code)
        rpc(anvil, "anvil_setCode", wallet, answering({yes[:4]: yes}))
        seller.json("handover", "offer", code)
        assert (await accept_handover(ref, name="bought", **by)).config.identity.operator == wallet
