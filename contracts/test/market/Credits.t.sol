// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Credit, IPromusMarket, JobState, Party} from "../../src/interfaces/IPromusMarket.sol";
import {QuirkyToken, Reentrant} from "./Assets.sol";
import {OpenMarket} from "./Fixtures.sol";

contract CreditsTest is OpenMarket {
    bytes private reentered = abi.encodeWithSignature("ReentrancyGuardReentrantCall()");

    function test_creditsAreListedUntilWithdrawnOnce() public {
        settledJob();
        terms.asset = address(token);
        settledJob();
        settledJob();
        (Credit[] memory credits, uint256 total) = market.creditsOf(first(provider), 1, 9);
        assertEq(total, 2);
        assertEq(abi.encode(credits[0]), abi.encode(token, 1900));

        assertEq(withdraw(), 1900);
        assertEq(token.balanceOf(provider.writer), 1900);
        (credits, total) = market.creditsOf(first(provider), 0, 9);
        assertEq(total, 1);
        assertEq(abi.encode(credits[0]), abi.encode(ETH, 950));
        expectError(IPromusMarket.InsufficientCredit.selector, 0);
        withdraw();
    }

    function test_aPayeePutsCreditsBeyondTheWritersReach() public {
        vm.prank(provider.owner);
        market.setPayee(first(provider), provider.owner);
        settledJob();
        vm.startPrank(provider.writer);
        expectError(IPromusMarket.NotOwner.selector, provider.id, uint160(provider.writer));
        market.setPayee(first(provider), provider.writer);
        expectError(IPromusMarket.NotOwner.selector, provider.id, uint160(provider.writer));
        market.withdrawTo(first(provider), ETH, provider.writer, 950);
        market.withdraw(first(provider), ETH);
        assertEq(provider.owner.balance, 950);
        assertEq(market.payeeOf(first(provider)), provider.owner);
        assertEq(market.payeeOf(Party(provider.id, 2)), address(0));
    }

    function test_theOwnerCannotOverdrawOrBurnACredit() public {
        settledJob();
        vm.startPrank(provider.owner);
        expectError(IPromusMarket.InsufficientCredit.selector, 950);
        market.withdrawTo(first(provider), ETH, stranger, 951);
        vm.expectRevert(IPromusMarket.ZeroAmount.selector);
        market.withdrawTo(first(provider), ETH, stranger, 0);
        expectError(IPromusMarket.InvalidPayee.selector, 0);
        market.withdrawTo(first(provider), ETH, address(0), 1);
        expectError(IPromusMarket.InvalidPayee.selector, uint160(address(market)));
        market.withdrawTo(first(provider), ETH, address(market), 1);
        expectError(IPromusMarket.InvalidPayee.selector, uint160(address(market)));
        market.setPayee(first(provider), address(market));
        market.withdrawTo(first(provider), ETH, stranger, 900);
        assertEq(market.creditOf(first(provider), ETH), 50);
    }

    function test_theValueMustMatch() public {
        vm.startPrank(buyer.writer);
        expectError(IPromusMarket.WrongValue.selector, 1000);
        market.createJob{value: 999}(terms, BRIEF);
        expectError(IPromusMarket.WrongValue.selector, 1000);
        market.createJob{value: 1001}(terms, BRIEF);
        terms.asset = address(token);
        expectError(IPromusMarket.WrongValue.selector, 0);
        market.createJob{value: 1000}(terms, BRIEF);
    }

    function test_inexactAssetsAreRefused() public {
        terms.asset = stranger;
        expectError(IPromusMarket.UnsupportedAsset.selector, uint160(stranger));
        fund();
        terms.asset = address(token);
        QuirkyToken.Quirk[3] memory quirks = [
            QuirkyToken.Quirk.FeeFromAmount,
            QuirkyToken.Quirk.FeeOnTop,
            QuirkyToken.Quirk.MovesNothing
        ];
        for (uint256 i = 0; i < quirks.length; ++i) {
            token.setQuirk(quirks[i]);
            expectError(IPromusMarket.UnsupportedAsset.selector, uint160(address(token)));
            fund();
        }
    }

    function test_aTokenThatReturnsNothingWorks() public {
        terms.asset = address(token);
        token.setQuirk(QuirkyToken.Quirk.ReturnsNothing);
        settledJob();
        withdraw();
        assertEq(token.balanceOf(provider.writer), 950);
    }

    function testFuzz_aFailingTokenDelaysPaymentButNotTheEnd(bool reverts) public {
        terms.asset = address(token);
        uint256 id = jobIn(JobState.Done);
        token.setQuirk(reverts ? QuirkyToken.Quirk.Reverts : QuirkyToken.Quirk.ReturnsFalse);
        passDeadline(id);
        market.expire(id);
        vm.expectRevert(
            reverts
                ? bytes("paused")
                : abi.encodeWithSignature("SafeERC20FailedOperation(address)", token)
        );
        withdraw();
        token.setQuirk(QuirkyToken.Quirk.None);
        assertEq(withdraw(), 950);
    }

    function test_aBlacklistedWalletBlocksNobodyAndLosesNothing() public {
        terms.asset = address(token);
        token.blacklist(provider.writer);
        settledJob();
        vm.expectRevert("blacklisted");
        withdraw();
        vm.prank(steward.writer);
        assertEq(market.withdraw(first(steward), address(token)), 50);
        vm.prank(provider.owner);
        market.withdrawTo(first(provider), address(token), stranger, 950);
        assertEq(token.balanceOf(stranger), 950);
    }

    function test_aWalletThatRefusesEtherKeepsItsCredit() public {
        uint256 id = settledJob();
        vm.etch(provider.writer, hex"5f5ffd");
        expectError(IPromusMarket.PaymentFailed.selector, uint160(provider.writer));
        withdraw();
        assertEnded(id, JobState.Accepted, 0, 950, 50);
    }

    function test_aRecipientCannotWithdrawTwice() public {
        settledJob();
        fund();
        Reentrant wallet = new Reentrant();
        provider.writer = address(wallet);
        rekey(provider, provider.writer);
        wallet.arm(address(market), abi.encodeCall(market.withdraw, (first(provider), ETH)));
        withdraw();
        assertEq(wallet.answer(), reentered);
        assertEq(address(wallet).balance, 950);
    }

    function test_aTokenCannotCountOneDepositForTwoJobs() public {
        Reentrant hook = new Reentrant();
        terms.asset = address(token);
        token.setHook(hook);
        hook.arm(address(market), abi.encodeCall(market.createJob, (terms, BRIEF)));
        fund();
        assertEq(hook.answer(), reentered);
        assertEq(market.jobCount(), 1);
    }

    function withdraw() private returns (uint256) {
        vm.prank(provider.writer);
        return market.withdraw(first(provider), terms.asset);
    }
}
