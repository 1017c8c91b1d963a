import os
import shutil
from contextlib import AsyncExitStack
from unittest import mock

import pytest
import pytest_asyncio
from playwright.async_api import expect

from console.world import MARKUP, chromium, populate
from promus_cli.console import open_console


class Tab:
    """The console in a browser. `faults` gathers all that should never happen in it."""

    def __init__(self, page, link):
        self.page, self.link, self.root, self.faults = page, link, None, []
        origin = link.partition("/enter/")[0]
        page.on("pageerror", self.faults.append)
        page.on("console", lambda m: "Content Security" in m.text and self.faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(origin) or self.faults.append(r.url))
        page.on("response", lambda r: r.status < 500 or self.faults.append(r.url))
        page.on("dialog", lambda dialog: dialog.accept())

    async def enter(self):
        await self.page.goto(self.link)
        self.root = self.page.url

    async def open(self, path, agent="marina"):
        await self.page.goto(f"{self.root}agents/{agent}/{path}")

    async def press(self, name):
        await self.page.get_by_role("button", name=name, exact=True).click()

    async def follow(self, name):
        await self.page.get_by_role("link", name=name, exact=True).first.click()

    async def shows(self, *texts):
        """Also that no markup became an element."""
        for text in texts:
            await expect(self.page.locator("body")).to_contain_text(text, timeout=20_000)
        assert await self.page.locator("#x, main img").count() == 0


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def browser():
    async with chromium() as launched:
        yield launched


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def world_template(tmp_path_factory, devnet_template):
    home = tmp_path_factory.mktemp("console")
    shutil.copytree(devnet_template, home / "devnet")
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PROMUS_")}
    with mock.patch.dict(os.environ, clean, clear=True):
        await populate(home, MARKUP)
    return home


@pytest.fixture
def world(home, world_template):
    return shutil.copytree(world_template, home)


@pytest_asyncio.fixture(loop_scope="session")
async def visit(browser):
    """`await visit(**options)` starts a console and enters it. `prepare` gets the page first."""
    tabs = []
    async with AsyncExitStack() as exits:

        async def start(prepare=None, **options):
            link = await exits.enter_async_context(open_console(**options))
            context = await exits.enter_async_context(await browser.new_context())
            tabs.append(tab := Tab(await context.new_page(), link))
            if prepare:
                await prepare(tab.page)
            await tab.enter()
            return tab

        yield start
    assert [fault for tab in tabs for fault in tab.faults] == []
