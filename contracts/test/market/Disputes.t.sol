// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {AgentAware} from "../../src/AgentAware.sol";
import {Attachment, IPromusMarket, JobState, Side} from "../../src/interfaces/IPromusMarket.sol";
import {OpenMarket} from "./Fixtures.sol";

contract DisputesTest is OpenMarket {
    function testFuzz_aRulingEarnsTheSameFeeWhoeverWins(uint128 amount, uint16 share) public {
        terms.amount = uint128(bound(amount, 1, type(uint128).max));
        share = uint16(bound(share, 0, 10_000));
        uint256 id = jobIn(JobState.Disputed);
        vm.prank(steward.owner);
        market.rule(id, share);

        uint256 fee = terms.amount / 20;
        uint256 payout = (terms.amount - fee) * share / 10_000;
        assertEnded(id, JobState.Ruled, terms.amount - fee - payout, payout, fee);
    }

    function test_onlyTheStewardsOwnerRules() public {
        uint256 id = jobIn(JobState.Disputed);
        address[3] memory others = [steward.writer, buyer.owner, provider.owner];
        for (uint256 i = 0; i < others.length; ++i) {
            expectError(IPromusMarket.NotOwner.selector, steward.id, uint160(others[i]));
            vm.prank(others[i]);
            market.rule(id, 0);
        }
        expectError(IPromusMarket.InvalidShare.selector, 10_001);
        vm.prank(steward.owner);
        market.rule(id, 10_001);
    }

    function test_theFallbackAppliesWithNoFee() public {
        terms.amount = 1001;
        uint256 id = jobIn(JobState.Disputed);
        uint256 closes = block.timestamp + 7 days;
        passDeadline(id);
        expectError(IPromusMarket.DeadlinePassed.selector, closes);
        vm.prank(steward.owner);
        market.rule(id, 0);
        market.expire(id);
        assertEnded(id, JobState.Lapsed, 501, 500, 0);
    }

    function test_equalProposalsSettleWithNoFee() public {
        uint256 id = jobIn(JobState.Disputed);
        propose(id, Side.Buyer, 0);
        propose(id, Side.Buyer, 0);
        propose(id, Side.Provider, 7000);
        refuse(provider.writer, buyer);
        market.proposeSplit(id, Side.Buyer, 7000);
        expectError(IPromusMarket.InvalidShare.selector, 10_001);
        propose(id, Side.Provider, 10_001);
        propose(id, Side.Buyer, 7000);
        assertEnded(id, JobState.Agreed, 300, 700, 0);
    }

    function test_aRekeyVoidsAThiefsProposal() public {
        uint256 id = jobIn(JobState.Disputed);
        propose(id, Side.Provider, 0);
        (bool stands,) = market.proposalOf(id, Side.Provider);
        assertTrue(stands);
        rekey(provider, newWriter);
        propose(id, Side.Buyer, 0);
        assertEq(uint8(market.jobOf(id).state), uint8(JobState.Disputed));
    }

    function test_aPurchaserCannotVoidTheSellersProposal() public {
        uint256 id = jobIn(JobState.Disputed);
        propose(id, Side.Provider, 0);
        sell(provider);
        (bool stands,) = market.proposalOf(id, Side.Provider);
        assertFalse(stands, "the retired writer's proposal");

        vm.prank(provider.owner);
        market.proposeSplit(id, Side.Provider, 7000);
        rekey(provider, newWriter);
        propose(id, Side.Buyer, 7000);
        assertEnded(id, JobState.Agreed, 300, 700, 0);
    }

    function test_eitherSideGivesEvidence() public {
        uint256 id = jobIn(JobState.Done);
        vm.startPrank(buyer.writer);
        vm.expectRevert(AgentAware.EmptyPayload.selector);
        market.dispute(id, "");
        market.dispute(id, "false key");
        vm.stopPrank();

        refuse(buyer.writer, provider);
        market.giveEvidence(id, Side.Provider, "forged");
        vm.prank(provider.writer);
        market.giveEvidence(id, Side.Provider, "true key");
        assertEq(market.attachmentOf(id, Attachment.BuyerEvidence), "false key");
        assertEq(market.attachmentOf(id, Attachment.ProviderEvidence), "true key");
        vm.prank(buyer.writer);
        market.giveEvidence(id, Side.Buyer, "sealed again");
        assertEq(market.attachmentOf(id, Attachment.BuyerEvidence), "sealed again");
    }

    function test_theStewardsKeyFollowsARekeyButNotASale() public {
        uint256 id = jobIn(JobState.Disputed);
        rekey(steward, newWriter);
        assertEq(market.stewardKeyOf(id), inboxKeyOf(newWriter));
        sell(steward);
        rekey(steward, makeAddr("purchaser's writer"));
        assertEq(market.stewardKeyOf(id), inboxKeyOf(steward.writer));

        expectError(IPromusMarket.NotOwner.selector, steward.id, uint160(stranger));
        vm.prank(stranger);
        market.rule(id, 0);
        vm.prank(steward.owner);
        market.rule(id, 0);
        assertEnded(id, JobState.Ruled, 950, 0, 50);
    }

    function test_withNoStewardNobodyRules() public {
        delete terms.steward;
        uint256 id = jobIn(JobState.Done);
        vm.prank(buyer.writer);
        market.dispute(id, "");
        assertEq(market.stewardKeyOf(id), "");
        vm.expectRevert(IPromusMarket.NoSteward.selector);
        market.rule(id, 0);
        passDeadline(id);
        market.expire(id);
        assertEnded(id, JobState.Lapsed, 500, 500, 0);
    }

    function propose(uint256 id, Side side, uint16 share) private {
        vm.prank(side == Side.Buyer ? buyer.writer : provider.writer);
        market.proposeSplit(id, side, share);
    }
}
