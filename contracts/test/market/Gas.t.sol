// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {PromusInbox} from "../../src/PromusInbox.sol";
import {JobState, Side} from "../../src/interfaces/IPromusMarket.sol";
import {OpenMarket} from "./Fixtures.sol";

/// @dev Each call runs as a transaction of its own, so the figures include its intrinsic gas.
/// forge-config: default.isolate = true
contract MarketGasTest is OpenMarket {
    bytes private payload = noise(256);

    function test_send() public {
        PromusInbox inbox = PromusInbox(deploy("PromusInbox.sol:PromusInbox"));
        vm.startPrank(buyer.writer);
        inbox.send(buyer.id, provider.id, 1, payload);
        report("send", 55_000);
        inbox.send(buyer.id, provider.id, 1, noise(4096));
        report("send, 4096 bytes", 200_000);
    }

    function test_createJob() public {
        vm.startPrank(buyer.writer);
        market.createJob{value: terms.amount}(terms, payload);
        report("createJob, first", 650_000);
        market.createJob{value: terms.amount}(terms, payload);
        report("createJob, later", 550_000);
        market.createJob{value: terms.amount}(terms, noise(4096));
        report("createJob, later, 4096 bytes", 1_500_000);
        terms.asset = address(token);
        market.createJob(terms, payload);
        report("createJob, later, ERC-20", 600_000);
    }

    function test_settlement() public {
        uint256 id = jobIn(JobState.Taken);
        report("take", 130_000);
        vm.prank(provider.writer);
        market.markDone(id, RESULT, payload);
        report("markDone", 200_000);
        vm.prank(buyer.writer);
        market.accept(id, RESULT);
        report("accept", 300_000);
        vm.prank(provider.writer);
        market.withdraw(first(provider), ETH);
        report("withdraw", 100_000);
        vm.startPrank(steward.owner);
        market.withdrawTo(first(steward), ETH, stranger, 50);
        report("withdrawTo", 100_000);
        market.setPayee(first(steward), stranger);
        report("setPayee", 60_000);
    }

    function test_cancel() public {
        uint256 id = fund();
        vm.prank(buyer.writer);
        market.cancel(id);
        report("cancel", 200_000);
    }

    function test_decline() public {
        uint256 id = fund();
        vm.prank(provider.writer);
        market.decline(id);
        report("decline", 200_000);
    }

    function test_expire() public {
        uint256 id = jobIn(JobState.Done);
        passDeadline(id);
        market.expire(id);
        report("expire, unreviewed", 300_000);
    }

    function test_dispute() public {
        uint256 id = jobIn(JobState.Done);
        vm.prank(buyer.writer);
        market.dispute(id, payload);
        report("dispute", 260_000);
        vm.prank(provider.writer);
        market.giveEvidence(id, Side.Provider, payload);
        report("giveEvidence", 190_000);
        vm.prank(steward.owner);
        market.rule(id, 5000);
        report("rule", 400_000);
    }

    function test_proposeSplit() public {
        uint256 id = jobIn(JobState.Disputed);
        vm.prank(buyer.writer);
        market.proposeSplit(id, Side.Buyer, 5000);
        report("proposeSplit", 100_000);
        vm.prank(provider.writer);
        market.proposeSplit(id, Side.Provider, 5000);
        report("proposeSplit, agreeing", 320_000);
    }

    function report(string memory call, uint256 ceiling) private {
        uint256 used = vm.lastCallGas().gasTotalUsed;
        emit log_named_uint(call, used);
        assertLt(used, ceiling, call);
    }
}
