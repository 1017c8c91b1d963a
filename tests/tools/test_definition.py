"""Functions as tools: their schemas, their arguments and their results."""

import asyncio
import dataclasses
import enum
import functools
import threading
from decimal import Decimal
from typing import Literal

import attrs
import pydantic
import pytest

from promus_core import Config, ConfigError, Guest, PluginError, ToolContext, ToolError, tool
from promus_core.testing import ScriptedBrain, call
from promus_core.tools.registry import is_enabled
from promus_core.tools.results import MAX_RESULT_CHARACTERS


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


@attrs.frozen
class Item:
    sku: str
    count: int = attrs.field(default=1, validator=attrs.validators.gt(0))


@dataclasses.dataclass
class Address:
    city: str


class Coupon(pydantic.BaseModel):
    code: str
    valid_in: list[Address] = []


async def ship(
    ctx: ToolContext,
    items: list[Item],
    to: Address,
    speed: Speed = Speed.SLOW,
    wrap: Literal["none", "gift"] = "none",
    tip: Decimal | None = None,
    coupon: Coupon | None = None,
) -> str:
    """Ship an order.

    It leaves today.

    Args:
        items: What to send.
    """
    return repr((ctx.principal, items, to, speed, wrap, tip, coupon and coupon.code))


ORDER = {"items": [{"sku": "a"}], "to": {"city": "Oslo"}}


@pytest.fixture
def result_of(make_agent):
    async def run(function, arguments=None, **options):
        brain = ScriptedBrain(call(function.__name__, **arguments or {}), "done", "still here")
        agent = await make_agent(tools=[function], brain=brain)
        await agent.ask("go", session="s", **options)
        assert (await agent.ask("again", session="s", **options)).text == "still here"
        return brain.results[0]

    return run


async def test_the_schema_comes_from_the_signature_and_the_docstring(make_agent):
    brain = ScriptedBrain("ok")
    await (await make_agent(tools=[ship], brain=brain)).ask("hi")
    [declared] = [each for each in brain.requests[0].tools if each["name"] == "ship"]
    schema = declared["input_schema"]
    assert declared["description"] == "Ship an order.\n\nIt leaves today."
    assert list(schema["properties"]) == ["items", "to", "speed", "wrap", "tip", "coupon"]
    assert schema["required"] == ["items", "to"]
    assert schema["properties"]["items"] == {
        "description": "What to send.",
        "type": "array",
        "items": {"$ref": "#/$defs/Item"},
    }
    assert sorted(schema["properties"]["wrap"]["enum"]) == ["gift", "none"]
    assert sorted(schema["$defs"]["Speed"]["enum"]) == ["fast", "slow"]
    assert schema["$defs"]["Item"]["required"] == ["sku"]
    assert "valid_in" in str(schema["properties"]["coupon"])


async def test_arguments_arrive_as_their_types_and_the_principal_from_the_host(result_of):
    arguments = {**ORDER, "speed": "fast", "tip": "0.10", "coupon": {"code": "X"}}
    assert await result_of(ship, arguments, principal=Guest("ann")) == repr(
        (Guest("ann"), [Item("a")], Address("Oslo"), Speed.FAST, "none", Decimal("0.10"), "X")
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"items": "a"}, "items: Expected `array`, got `str`"),
        ({"items": [{"sku": "a", "count": 0}]}, "'count' must be > 0"),
        ({"items": [{"sku": "a", "count": True}]}, "items[0].count: Expected `int`"),
        ({"items": [{"sku": "a", "cuont": 2}]}, "unknown key 'items.cuont'. Did you mean 'count'?"),
        ({"to": {}}, "missing required field `city`"),
        ({"speed": "warp"}, "Invalid enum value 'warp'"),
        ({"wrap": "gifts"}, "Did you mean 'gift'?"),
        ({"coupon": {}}, "code"),
        ({"ctx": {"principal": "operator"}}, "unknown key 'ctx'"),
    ],
)
async def test_a_bad_call_goes_back_as_an_error_that_says_what_to_fix(result_of, change, words):
    result = await result_of(ship, {**ORDER, **change})
    assert result.startswith("Bad arguments")
    assert words in result


async def test_an_unknown_tool_gets_a_suggestion(make_agent):
    brain = ScriptedBrain(call("shipp"), "done")
    await (await make_agent(tools=[ship], brain=brain)).ask("go")
    assert brain.results == ["There is no tool 'shipp'. Did you mean 'ship'?"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "Done."),
        ("", "(no output)"),
        (7, "7"),
        ({"a": [Item("é")], "b": Decimal("1.10")}, '{"a":[{"count":1,"sku":"é"}],"b":"1.10"}'),
        (Coupon(code="X"), '{"code":"X","valid_in":[]}'),
        ("bad \udcff name", "bad ? name"),
    ],
)
async def test_a_result_becomes_text(result_of, value, text):
    def give() -> object:
        return value

    assert await result_of(give) == text


async def test_twenty_megabytes_are_cut_with_a_mark(result_of):
    def flood() -> str:
        return "start" + "x" * 20_000_000 + "end"

    result = await result_of(flood)
    assert len(result) < MAX_RESULT_CHARACTERS + 100
    assert (result[:5], result[-3:]) == ("start", "end")
    assert "[truncated: 19,950,008 of 20,000,008 characters left out]" in result


@pytest.mark.parametrize("is_async", [True, False])
@pytest.mark.parametrize(
    ("error", "words"),
    [
        (ToolError("No such order."), "No such order."),
        (KeyError("row 7"), "failed with KeyError: 'row 7'"),
        (TimeoutError("the database"), "failed with TimeoutError"),
        (SystemExit(3), "SystemExit"),
        (StopIteration(), "StopIteration"),
        (asyncio.CancelledError(), "cancelled itself"),
    ],
)
async def test_a_tool_that_raises_gives_an_error(result_of, is_async, error, words):
    def broken() -> str:
        raise error

    async def broken_async() -> str:
        raise error

    assert words in await result_of(broken_async if is_async else broken)


async def test_an_exception_shows_no_secret_and_shows_a_guest_nothing(result_of):
    def broken() -> str:
        raise OSError("bob's row at https://db.example/v2/Zx81kQpLmN4vB7cD2eF9gH3j")

    assert "bob's row at https://db.example/v2/[redacted]" in await result_of(broken)
    assert await result_of(broken, principal=Guest("ann")) == "broken failed with OSError."


async def test_a_tool_that_hangs_times_out(result_of):
    release = threading.Event()

    @tool(timeout=0.05)
    def stuck() -> None:
        release.wait()

    @tool(timeout=0.05)
    async def stuck_async() -> None:
        await asyncio.Event().wait()

    assert "timed out after 0.05 seconds" in await result_of(stuck)
    assert "timed out after 0.05 seconds" in await result_of(stuck_async)
    release.set()


async def test_methods_and_partials_are_tools_and_bound_arguments_stay_bound(make_agent):
    class Shop:
        def stock(self, sku: str) -> int:
            return len(sku)

    async def price(sku: str, currency: str) -> str:
        return f"3 {currency}"

    steps = [call("stock", sku="ab"), call("price", sku="a"), call("price", sku="a", currency="X")]
    brain = ScriptedBrain(steps, "done")
    tools = [Shop().stock, functools.partial(price, currency="NOK")]
    await (await make_agent(tools=tools, brain=brain)).ask("go")
    assert brain.results[:2] == ["2", "3 NOK"]
    assert "unknown key 'currency'" in brain.results[2]


def untyped(x): ...
def starred(*x: int): ...
def opaque(x: threading.Event): ...


@pytest.mark.parametrize(
    ("function", "words"),
    [(untyped, "x has no type"), (starred, "by name"), (opaque, "Event"), (lambda: 1, "name")],
)
async def test_a_function_that_cannot_be_a_tool_is_refused_at_the_start(
    make_agent, function, words
):
    with pytest.raises(ConfigError, match=words):
        await make_agent(tools=[function])


async def test_two_tools_cannot_share_a_name(make_agent):
    with pytest.raises(PluginError, match=r"core and app offer a tool named memory\.save"):
        await make_agent(tools=[tool(name="memory.save")(lambda: 1)])


@pytest.mark.parametrize(
    ("toggles", "enabled"),
    [
        ({}, True),
        ({"shell.*": False}, False),
        ({"shell.run": True, "shell.*": False}, True),
        ({"shell.*": True, "*": False}, True),
        ({"shell.run": False, "shell.run*": True}, False),
        ({"shell.r*": False, "*ell.run": True}, True),
        ({"*ell.run": True, "shell.r*": False}, False),
    ],
)
def test_the_most_specific_toggle_wins_then_the_last(toggles, enabled):
    assert is_enabled("shell.run", toggles) is enabled


async def test_a_disabled_tool_is_neither_shown_nor_run(make_agent):
    brain = ScriptedBrain(call("ship", **ORDER), "done")
    await (await make_agent(Config(tools={"sh*": False}), tools=[ship], brain=brain)).ask("go")
    assert not brain.requests[0].offers("ship")
    assert brain.results[0].startswith("There is no tool")
