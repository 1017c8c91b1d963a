"""Plant bugs in copies of the market, and exit 1 unless an invariant catches each of them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CONTRACTS = Path(__file__).resolve().parents[2]
TOOLS = CONTRACTS.parent / ".tools"

# By name: the invariant that must fail, the file, its right text and the wrong one.
BUGS = {
    "RoundingLosesAUnit": (
        "holdsWhatItOwes",
        "market/JobBook.sol",
        "refund = job.amount - fee - payout",
        "refund = _portion(job.amount - fee, WHOLE - share)",
    ),
    "TransferFeeUnnoticed": (
        "holdsWhatItOwes",
        "market/Credits.sol",
        "!= held + amount",
        "< held",
    ),
    "WithdrawalKeepsCredit": (
        "holdsWhatItOwes",
        "market/Credits.sol",
        "= credit - amount",
        "= credit",
    ),
    "EndedJobExpiresAgain": (
        "noJobPaysTwice",
        "PromusMarket.sol",
        "if (state > JobState.Disputed) revert WrongState(state);",
        "",
    ),
    "PurchaserIsPaid": (
        "noJobPaysTwice",
        "market/JobBook.sol",
        "_credit(job.provider,",
        "_credit(_currentParty(job.provider.agentId),",
    ),
    "DisputeNeverLapses": (
        "everyJobCanEnd",
        "PromusMarket.sol",
        "state > JobState.Disputed",
        "state >= JobState.Disputed",
    ),
    "TakenJobStaysOffered": (
        "listsHoldExactlyTheOpenJobs",
        "PromusMarket.sol",
        "_unlist(job.provider, JobList.Offered, jobId);",
        "",
    ),
}


def replace_once(path: Path, old: str, new: str) -> None:
    before, after = path.read_text(encoding="utf-8").split(old)
    path.write_text(before + new + after, encoding="utf-8")


def plant(project: Path, name: str) -> None:
    _, file, right, wrong = BUGS[name]
    copy = project / "src" / name
    shutil.copytree(CONTRACTS / "src", copy, ignore=shutil.ignore_patterns("agent", "Promus[AI]*"))
    replace_once(copy / file, right, wrong)
    replace_once(copy / "PromusMarket.sol", "contract PromusMarket", f"contract {name}")
    (copy / "PromusMarket.sol").rename(copy / f"{name}.sol")


def verdict(project: Path, name: str, invariant: str) -> str:
    run = subprocess.run(
        [TOOLS / "bin" / "forge", "test", "--json", f"--match-test=invariant_{invariant}"],
        cwd=project,
        env={
            **os.environ,
            "MARKET_ARTIFACT": f"{name}.sol:{name}",
            "FOUNDRY_INVARIANT_SHRINK_RUN_LIMIT": "0",
        },
        stdout=subprocess.PIPE,
        check=False,
    )
    (suite,) = json.loads(run.stdout).values()
    # A failed setUp would be listed under its own name.
    status: str = suite["test_results"][f"invariant_{invariant}()"]["status"]
    shutil.rmtree(project / "cache" / "invariant", ignore_errors=True)
    return status


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "contracts")
        shutil.copytree(CONTRACTS / "src", project / "src")
        (project / "test" / "market").mkdir(parents=True)
        for file in ("Assets.sol", "Fixtures.sol", "Invariants.t.sol"):
            shutil.copy(CONTRACTS / "test" / "market" / file, project / "test" / "market")
        shutil.copy(CONTRACTS / "foundry.toml", project)
        (project / "lib").symlink_to((CONTRACTS / "lib").resolve())
        Path(scratch, ".tools").symlink_to(TOOLS)
        for name in BUGS:
            plant(project, name)

        missed = False
        for name, (invariant, *_) in BUGS.items():
            caught = verdict(project, name, invariant) == "Failure"
            sys.stdout.write(f"{name}: {'caught' if caught else 'MISSED'} by {invariant}\n")
            missed |= not caught
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
