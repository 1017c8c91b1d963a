import asyncio

from promus_core import Config, Guest, Runtime


async def lookup_order(number: int) -> str:
    """Look up an order by its number."""
    return f"Order {number} left the warehouse this morning."


async def main() -> None:
    async with Runtime(Config(), tools=[lookup_order]) as agent:
        print((await agent.ask("Where is order 7?", principal=Guest("alice"))).text)


asyncio.run(main())
