// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";

import {ExampleLendingPool} from "../../src/examples/ExampleLendingPool.sol";
import {ExampleOracle} from "../../src/examples/ExampleOracle.sol";
import {IPulseGate} from "../../src/interfaces/IPulseGate.sol";
import {GatePolicy, PulseGate, Verdict} from "../../src/pulse/PulseGate.sol";
import {Lending} from "./Fixtures.sol";

contract GateTest is Lending {
    function testFuzz_passesExactlyAtItsThresholds(uint8 minScore, uint8 minCount) public {
        keep();
        minCount = minCount % 3 + 1;
        gate.setPolicy(GatePolicy(int256(uint256(minScore)), minCount, 0, venue, only(attester)));
        if (minScore > 200 || minCount > 2) expectClosed(200, 2, 0);
        gate.assertGate(agent.id);
    }

    function test_aNewAgentNeverPasses() public {
        gate.setPolicy(GatePolicy(-5000, 1, 0, venue, only(address(0))));
        agent = other;
        open(ACTION);
        expectClosed(0, 0, 0);
        gate.assertGate(agent.id);
    }

    function test_selfAttestationCannotOutweighAPenalty() public {
        violate();
        useAttester("buyer's writer");
        for (uint256 i = 0; i < 10; ++i) {
            keep();
        }
        expectClosed(-900, 2, 0);
        gate.assertGate(agent.id);

        address[] memory both = new address[](2);
        (both[0], both[1]) = (attester, makeAddr("attester"));
        gate.setPolicy(GatePolicy(100, 12, 0, venue, both));
        gate.assertGate(agent.id);
    }

    function test_onlyTheTrustedVenuesExecutionsCount() public {
        gate.setPolicy(GatePolicy(0, 1, 1, stranger, only(attester)));
        executeAt(agent.writer);
        expectClosed(200, 2, 0);
        gate.assertGate(agent.id);
        executeAt(stranger);
        gate.assertGate(agent.id);
    }

    function test_theLoggingVariantRecordsARefusal() public {
        assertTrue(gate.checkAndLog(agent.id));
        violate();
        vm.expectEmit();
        emit PulseGate.Checked(agent.id, address(this), Verdict(false, -900, 2, 0));
        assertFalse(gate.checkAndLog(agent.id));
    }

    function test_itsCostDoesNotGrowWithHistory() public {
        gate.assertGate(agent.id);
        gate.assertGate(agent.id);
        uint256 short = vm.lastCallGas().gasTotalUsed;
        for (uint256 i = 0; i < 20; ++i) {
            keep();
        }
        gate.assertGate(agent.id);
        assertEq(vm.lastCallGas().gasTotalUsed, short);
    }

    function test_onlyItsDeployerSetsAPolicyAndOnlyASoundOne() public {
        GatePolicy memory policy = GatePolicy(0, 0, 1, address(0), new address[](0));
        expectError(Ownable.OwnableUnauthorizedAccount.selector, uint160(stranger));
        vm.prank(stranger);
        gate.setPolicy(policy);
        vm.expectRevert(PulseGate.InvalidMinCount.selector);
        gate.setPolicy(policy);
        policy.minCount = 1;
        vm.expectRevert(PulseGate.VenueRequired.selector);
        gate.setPolicy(policy);
        policy.venue = stranger;
        expectInvalidAttesters(policy);

        policy.attesters = new address[](2);
        policy.attesters[0] = attester;
        expectInvalidAttesters(policy);
        policy.attesters[1] = attester;
        expectInvalidAttesters(policy);
        policy.attesters[1] = stranger;
        gate.setPolicy(policy);
        assertEq(abi.encode(gate.policy()), abi.encode(policy));
    }

    function executeAt(address where) private {
        venue = where;
        uint256 id = open(ACTION);
        vm.prank(where);
        pulse.execute(id, bytes32(id), ACTION);
    }

    function expectClosed(int256 score, uint256 count, uint256 executed) private {
        bytes4 selector = IPulseGate.GateClosed.selector;
        vm.expectRevert(abi.encodeWithSelector(selector, agent.id, score, count, executed));
    }

    function expectInvalidAttesters(GatePolicy memory policy) private {
        expectError(PulseGate.InvalidAttesters.selector, 16);
        gate.setPolicy(policy);
    }
}

contract LendingTest is Lending {
    function test_aPenaltyStopsBorrowingButNotRepaying() public {
        borrow(10e18);
        assertEq(cash.balanceOf(agent.writer), 10e18);
        violate();
        vm.expectRevert(
            abi.encodeWithSelector(IPulseGate.GateClosed.selector, agent.id, -900, 2, 0)
        );
        borrow(1);

        pool.repay(agent.writer, type(uint256).max);
        vm.startPrank(agent.writer);
        expectError(ExampleLendingPool.TooLittleCollateral.selector, 100e18);
        pool.removeCollateral(101e18);
        pool.removeCollateral(100e18);
        assertEq(pledge.balanceOf(agent.writer), 1e30);
    }

    function test_nobodyBorrowsOnAnotherAgentsName() public {
        refuse(other.writer, agent);
        pool.borrow(agent.id, 1);
        rekey(agent, newWriter);
        refuse(agent.writer, agent);
        pool.borrow(agent.id, 1);
    }

    function test_aLoanStaysCovered() public {
        expectError(ExampleLendingPool.Undercollateralized.selector, 70e18 + 1, 70e18);
        borrow(70e18 + 1);
        borrow(70e18);
        expectError(ExampleLendingPool.Undercollateralized.selector, 70e18, 63e18);
        vm.prank(agent.writer);
        pool.removeCollateral(10e18);
    }

    function testFuzz_aFallingPriceReachesLiquidation(uint256 price) public {
        price = bound(price, 1, 1e18);
        borrow(70e18);
        oracle.setPrice(price);
        if (price >= 0.875e18) {
            expectError(ExampleLendingPool.Healthy.selector, uint160(agent.writer));
            pool.liquidate(agent.writer);
            return;
        }
        (uint256 repaid, uint256 seized) = pool.liquidate(agent.writer);
        assertApproxEqAbs(seized * price / 1e18, repaid * 105 / 100, 2);
        assertEq(pledge.balanceOf(address(this)), seized);
        assertEq(pool.totalAssets(), 930e18 + repaid);
        if (price >= 0.735e18) assertEq(repaid, 70e18);
        else assertEq(seized, 100e18);
    }

    function test_lendersWithdrawWhatIsNotOnLoan() public {
        borrow(70e18);
        assertEq(pool.maxWithdraw(address(this)), 930e18);
        pool.withdraw(930e18, stranger, address(this));
        pool.repay(agent.writer, 70e18);
        pool.withdraw(70e18, stranger, address(this));
        assertEq(cash.balanceOf(stranger), 1000e18);
    }

    function test_onlyTheOraclesOwnerSetsAPrice() public {
        vm.expectRevert(ExampleOracle.InvalidPrice.selector);
        oracle.setPrice(0);
        expectError(Ownable.OwnableUnauthorizedAccount.selector, uint160(stranger));
        vm.prank(stranger);
        oracle.setPrice(1);
    }
}
