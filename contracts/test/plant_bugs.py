"""Plant bugs in copies of the listing and Pulse contracts; exit 1 unless invariants catch all."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from market.plant_bugs import CONTRACTS, TOOLS, replace_once


class Bug(NamedTuple):
    invariant: str
    contract: str
    right: str
    wrong: str
    base: str | None = None
    """The inherited file that has the bug, if the contract's own does not."""


BUGS = {
    "WithdrawnDuringOffer": Bug(
        "onlyTheEntitledAct", "PromusVault", "revert HandoverOpen(agentId);", ""
    ),
    "OperatorOutlivesEpoch": Bug(
        "onlyTheEntitledAct", "PromusVault", "[AGENTS.epochOf(agentId)]", "[0]"
    ),
    "OldAgentKeepsListing": Bug(
        "linksAgreeBothWays",
        "PromusVault",
        "lastAgentOf[listingId] = agentId;",
        "if (lastAgentOf[listingId] == 0) lastAgentOf[listingId] = agentId;",
    ),
    "ReplacedListingIsStranded": Bug(
        "noListingIsStranded",
        "PromusVault",
        "_lastListingOf[agentId] = listingId;",
        "if (custody != Custody.None) delete lastAgentOf[current];"
        "_lastListingOf[agentId] = listingId;",
    ),
    "WalletOutlivesTransfer": Bug(
        "onlyTheEntitledAct", "erc8004/IdentityRegistry", "_ownerOf(agentId) != address(0)", "false"
    ),
    "SummaryIsASum": Bug(
        "theRegistryHoldsAPrefix", "erc8004/ReputationRegistry", " / int256(found.length)", ""
    ),
    "StrangerSlashes": Bug(
        "countersMatch", "Pulse", "!AGENTS.speaksFor(commitment.agentId, actor)", "false"
    ),
    "SwapWorksTwice": Bug("fundsMoveOnly", "Pulse", "commitment.executed = true;", ""),
    "RewardJumpsTheQueue": Bug(
        "theRegistryHoldsAPrefix",
        "Pulse",
        "_inOrderOfEnding[agentId][i]",
        "_inOrderOfEnding[agentId][_inOrderOfEnding[agentId].length - 1]",
        base="pulse/Outcomes.sol",
    ),
    "AnyoneExecutes": Bug(
        "fundsMoveOnly", "pulse/PulseRouter", "msg.sender != intent.executor", "false"
    ),
    "HookSpendsNothing": Bug("fundsMoveOnly", "pulse/PulseHook", "hookData.length != 0", "false"),
    "GateTrustsEveryone": Bug(
        "countersMatch", "pulse/PulseGate", "= rules.attesters[i];", "= address(0);"
    ),
    "LiquidatedDebtLingers": Bug(
        "theBooksBalance", "examples/ExampleLendingPool", "totalDebt -= debt;", ""
    ),
}


def plant(sources: Path, name: str, bug: Bug) -> None:
    original = sources / f"{bug.contract}.sol"
    copy = faulty = Path(shutil.copy(original, original.with_stem(name)))
    replace_once(copy, f"contract {original.stem} is", f"contract {name} is")
    if bug.base:
        base = Path(bug.base)
        faulty = Path(shutil.copy(sources / base, sources / base.with_stem(f"{name}Base")))
        replace_once(copy, base.name, faulty.name)
    replace_once(faulty, bug.right, bug.wrong)


def is_caught(project: Path, name: str, bug: Bug) -> bool:
    run = subprocess.run(
        [TOOLS / "bin" / "forge", "test", "--json", f"--match-test=invariant_{bug.invariant}"],
        cwd=project,
        env={
            **os.environ,
            f"PLANTED_{Path(bug.contract).name}": name,
            "FOUNDRY_INVARIANT_SHRINK_RUN_LIMIT": "0",
        },
        stdout=subprocess.PIPE,
        check=False,
    )
    (suite,) = json.loads(run.stdout).values()
    (result,) = suite["test_results"].values()
    shutil.rmtree(project / "cache" / "invariant", ignore_errors=True)
    # Only a sequence of calls counts: a failed setUp has none.
    return result["status"] == "Failure" and result["counterexample"] is not None


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "contracts")
        shutil.copytree(CONTRACTS / "src", project / "src")
        shutil.copytree(
            CONTRACTS / "test", project / "test", ignore=shutil.ignore_patterns("*.t.sol")
        )
        for folder in ("listing", "pulse"):
            shutil.copy(CONTRACTS / "test" / folder / "Invariants.t.sol", project / "test" / folder)
        shutil.copy(CONTRACTS / "foundry.toml", project)
        (project / "lib").symlink_to((CONTRACTS / "lib").resolve())
        Path(scratch, ".tools").symlink_to(TOOLS)
        for name, bug in BUGS.items():
            plant(project / "src", name, bug)

        missed = False
        for name, bug in BUGS.items():
            caught = is_caught(project, name, bug)
            sys.stdout.write(f"{name}: {'caught' if caught else 'MISSED'} by {bug.invariant}\n")
            missed |= not caught
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
