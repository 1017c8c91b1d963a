"""Several hosts of one agent, each with a home of its own."""

import asyncio
import itertools
from contextlib import asynccontextmanager

from promus_core import Guest, create_agent, hookimpl, restore_agent
from promus_core.hosts import Consent

PAYEE = "0x" + "77" * 20
ALLOWANCE = {"allowances": [{"to": PAYEE, "per_day": "0.03"}]}
TAKE_OVER = Consent()

_numbers = itertools.count()


async def mint(tmp_path, network=None, **settings):
    return await create_agent(
        home=tmp_path / f"host-{next(_numbers)}", network=network, plugins=(), settings=settings
    )


async def restore(config, **options):
    options.setdefault("home", config.home.with_name(f"host-{next(_numbers)}"))
    return await restore_agent(config.identity.ref, **options)


class Feed:
    """A plugin whose listener submits every item each time that it starts, as a web feed's does."""

    name = "feed"

    def __init__(self, *items):
        self.items, self.accepted, self.is_listening = list(items), [], False

    @hookimpl
    def register_listeners(self, listeners):
        listeners.add(self)

    async def listen(self, ctx):
        self.cursor_at_start = ctx.cursor
        for place, (key, text) in enumerate(self.items):
            if ctx.submit(text, principal=Guest("reader"), key=key, cursor=place):
                self.accepted.append(key)
        self.is_listening = True
        try:
            await asyncio.Event().wait()
        finally:
            self.is_listening = False


class Told(list):
    async def __call__(self, notice):
        self.append(notice.message)


@asynccontextmanager
async def serving(agent):
    task = asyncio.create_task(agent.serve())
    try:
        yield
        assert not task.done(), task.exception()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
