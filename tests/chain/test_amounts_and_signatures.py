import subprocess
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promus_core.amounts import format_amount, parse_amount
from promus_core.chain import build_call, parse_function, to_hex
from promus_core.errors import ConfigError
from support.programs import program

ADDRESS = "0x" + "12" * 20


@pytest.mark.parametrize(
    ("text", "units"),
    [
        ("100", 100_000_000),
        (" 0.000001\n", 1),
        (".5", 500_000),
        ("1.50000000", 1_500_000),
        (Decimal("1E+2"), 100_000_000),
        ("123456789012345678901234567890.123456", 123456789012345678901234567890123456),
    ],
)
def test_amounts_are_exact(text, units):
    assert parse_amount(text, 6) == units


@pytest.mark.parametrize(
    "text",
    [
        *("-1", "NaN", "Infinity", "1,5", "1_000", "1e3", "", ".", "1 ETH", "٣", "0x10"),
        *("0.0000001", "9" * 80, Decimal("NaN"), Decimal("-1"), Decimal("1E+999999999"), 1, 0.5),
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ConfigError):
        parse_amount(text, 6)


@given(st.integers(0, 10**60 - 1), st.integers(0, 36))
def test_formatting_loses_nothing(units, decimals):
    assert parse_amount(format_amount(units, decimals), decimals) == units


def test_casts_form_and_soliditys_agree():
    solidity = "function f(address a, uint[] calldata b) external view returns (uint c, bool);"
    entry = parse_function(solidity)
    assert [each["type"] for each in entry["inputs"]] == ["address", "uint256[]"]
    assert entry["outputs"] == [{"type": "uint256", "name": "c"}, {"type": "bool"}]
    assert build_call(ADDRESS, solidity, [ADDRESS, [1]]) == build_call(
        ADDRESS, "f(address,uint256[])(uint256,bool)", [ADDRESS, ["0x1"]]
    )


def test_calldata_is_what_cast_builds():
    signature = "f((int8,bytes2)[],string,bool,bytes)"
    ours = build_call(ADDRESS, signature, [[["-1", "0xabcd"]], "héllo", "true", "0x01"])
    command = [program("cast"), "calldata", signature, "[(-1,0xabcd)]", "héllo", "true", "0x01"]
    assert to_hex(ours.data) == subprocess.check_output(command, text=True).strip()


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        *(
            (text, [])
            for text in ("", "f", "f(", "f(uint7)", "f()()()", "f(())", "f(uint[)", "0x1")
        ),
        ("f(uint a, uint a)", [1, 1]),
        ("f" + "(" * 900 + "uint" + ")" * 900, []),
        ("f(uint8)", [256]),
        ("f(uint256)", [1.5]),
        ("f(uint256)", [True]),
        ("f(uint256)", ["1e18"]),
        ("f(uint256)", []),
        ("f(uint256[])", [1]),
        ("f(bytes32)", ["0x01"]),
        ("f(address)", ["0xaB" + "ab" * 19]),
        ("0x12345678", [1]),
    ],
)
def test_a_malformed_call_is_refused(function, arguments):
    with pytest.raises(ConfigError):
        build_call(ADDRESS, function, arguments)
