// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {GatePolicy, PulseGate} from "../../src/pulse/PulseGate.sol";
import {Swapping} from "./Fixtures.sol";

/// @dev Each call runs as a transaction of its own, so the figures include its intrinsic gas.
/// forge-config: default.isolate = true
contract PulseGasTest is Swapping {
    function test_vault() public {
        uint256 listing = listInVault(agent);
        report("register", 300_000);
        bytes memory consent = walletConsent("buyer's writer", listing);
        vm.startPrank(agent.owner);
        vault.setAgentWallet(agent.id, block.timestamp, consent);
        report("setAgentWallet", 120_000);
        vault.setURI(agent.id, string(noise(66)));
        report("setURI, 66 bytes", 160_000);
        vault.withdraw(listing, agent.owner);
        report("withdraw", 130_000);
        identity.safeTransferFrom(agent.owner, address(vault), listing, abi.encode(agent.id));
        report("deposit", 130_000);
    }

    function test_commitments() public {
        listInVault(agent);
        commit(termsFor(ACTION));
        report("commit, first", 350_000);
        commit(termsFor(ACTION));
        report("commit, later", 260_000);
        skip(DELAY);
        pulse.reveal(1, bytes32(uint256(1)), ACTION);
        report("reveal, first", 400_000);
        pulse.reveal(2, bytes32(uint256(2)), ACTION);
        report("reveal, later", 250_000);
        pulse.expire(overdue());
        report("expire", 250_000);

        uint256[] memory ids = new uint256[](10);
        for (uint256 i = 0; i < ids.length; ++i) {
            ids[i] = overdue();
        }
        pulse.expireMany(ids);
        report("expireMany, 10", 1_500_000);
    }

    function test_noListing() public {
        keep();
        keep();
        report("reveal, no listing", 100_000);
    }

    function test_swaps() public {
        listInVault(agent);
        swap(open(abi.encode(intent)));
        swap(open(abi.encode(intent)));
        report("swap", 450_000);
        uint256 id = open(abi.encode(intent));
        intent.recipient = stranger;
        swap(id);
        report("swap, drifted", 300_000);

        PulseGate gate = createGate(GatePolicy(0, 1, 0, venue, only(attester)));
        gate.checkAndLog(agent.id);
        report("checkAndLog", 70_000);
    }

    function report(string memory call, uint256 ceiling) private {
        uint256 used = vm.lastCallGas().gasTotalUsed;
        emit log_named_uint(call, used);
        assertLt(used, ceiling, call);
    }
}
