"""Compile the contracts into the artifacts that ship in the wheels, or check those artifacts."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CONTRACTS = ROOT / "contracts"
FORGE = ROOT / ".tools" / "bin" / "forge"

CORE = "src/promus_core/chain/artifacts"
ONCHAIN = "src/promus_plugin_onchain/artifacts"
EXAMPLES = "examples/artifacts"
TESTS = "tests/support/artifacts"

# Each source under contracts/ holds a contract named after it, whose artifact goes in this folder.
DESTINATIONS = {
    "src/PromusAgentNFT.sol": CORE,
    "src/PromusInbox.sol": CORE,
    "src/PromusMarket.sol": CORE,
    "src/PromusVault.sol": CORE,
    "src/Pulse.sol": CORE,
    "src/erc8004/IdentityRegistry.sol": CORE,
    "src/erc8004/ReputationRegistry.sol": CORE,
    "src/pulse/PulseGate.sol": ONCHAIN,
    "src/pulse/PulseHook.sol": ONCHAIN,
    "src/pulse/PulseRouter.sol": CORE,
    "src/examples/LiquidityHelper.sol": ONCHAIN,
    "src/examples/PlayToken.sol": ONCHAIN,
    "src/examples/ExampleLendingPool.sol": EXAMPLES,
    "src/examples/ExampleOracle.sol": EXAMPLES,
    "test/support/NameWrapper.sol": TESTS,
    "test/support/UniversalResolver.sol": TESTS,
    "../tests/support/tokens/TestToken.sol": "tests/support/tokens",
}


def render_artifact(compiled: dict[str, Any]) -> str:
    """Keep what a client needs to deploy a contract, call it and recognise its code."""
    deployed = compiled["deployedBytecode"]
    immutables = sorted(
        [span["start"], span["length"]]
        for spans in deployed.get("immutableReferences", {}).values()
        for span in spans
    )
    artifact = {
        "abi": compiled["abi"],
        "bytecode": compiled["bytecode"]["object"],
        "deployed_bytecode": deployed["object"],
        "immutables": immutables,
    }
    return json.dumps(artifact, indent=2) + "\n"


def build_artifacts() -> dict[Path, str]:
    """Compile from nothing, so that no cache can hide a change, and return each file's text."""
    if not FORGE.exists():
        raise SystemExit("forge is missing; run `scripts/install-tools foundry`.")

    artifacts = {}
    with tempfile.TemporaryDirectory() as scratch:
        out, cache = Path(scratch, "out"), Path(scratch, "cache")
        command = [str(FORGE), "build", f"--out={out}", f"--cache-path={cache}", *DESTINATIONS]
        build = subprocess.run(command, cwd=CONTRACTS, capture_output=True, text=True, check=False)
        if build.returncode != 0:
            raise SystemExit(build.stdout + build.stderr)

        for source_name, folder in DESTINATIONS.items():
            source = Path(source_name)
            filename = f"{source.stem}.json"
            compiled = json.loads((out / source.name / filename).read_bytes())
            artifacts[ROOT / folder / filename] = render_artifact(compiled)
    return artifacts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing; exit 1 if an artifact is out of date"
    )
    check_only = parser.parse_args().check

    outdated = {
        path: text
        for path, text in build_artifacts().items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    }
    for path, text in outdated.items():
        name = path.relative_to(ROOT)
        if check_only:
            sys.stderr.write(f"{name} differs from its source; run scripts/build_contracts.py.\n")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            sys.stdout.write(f"Wrote {name}\n")
    return 1 if check_only and outdated else 0


if __name__ == "__main__":
    sys.exit(main())
