// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IPromusAgentNFT as INFT, Offer} from "../../src/interfaces/IPromusAgentNFT.sol";
import {MintedAgent} from "./Fixtures.sol";

contract OffersTest is MintedAgent {
    function test_acceptMovesTheTokenAndInstallsEverything() public {
        vm.prank(alice);
        nft.authorizeUsage(id, carol);
        bytes32 offerId = offerAs(alice, bob);
        assertEq(
            abi.encode(nft.offerOf(id)),
            abi.encode(Offer(offerId, alice, bob, DEADLINE, BUNDLE, ""))
        );

        vm.expectEmit();
        emit INFT.OfferAccepted(id, offerId);
        vm.prank(bob);
        nft.accept{value: 1 ether}(id, offerId, setupFor(newWriter));

        assertEq(nft.ownerOf(id), bob);
        assertInstalled(id, setupFor(newWriter));
        assertCounters({version: 2, epoch: 2, tenure: 2});
        assertEq(newWriter.balance, 1 ether);
        assertEq(nft.authorizedUsersOf(id).length, 0);
        expectError(INFT.NoOffer.selector, id);
        acceptAs(bob, offerId);
    }

    function test_anOfferGrantsNoApprovalAndLeavesTheAgentWorking() public {
        offerAs(alice, bob);
        expectNoApproval(bob, id);
        vm.prank(bob);
        nft.transferFrom(alice, bob, id);

        vm.prank(writer);
        nft.advanceHeads(id, agentHead, userHead, "a2", "u2");
        assertTrue(nft.hasOpenOffer(id));
    }

    function testFuzz_onlyTheReceiverAccepts(address caller) public {
        vm.assume(caller != bob);
        bytes32 offerId = offerAs(alice, bob);
        expectRefusal(INFT.NotPartyToOffer.selector, caller);
        acceptAs(caller, offerId);
    }

    function test_anApprovedAccountCannotOffer() public {
        vm.prank(alice);
        nft.setApprovalForAll(carol, true);
        expectRefusal(INFT.NotPartyToOffer.selector, carol);
        offerAs(carol, bob);
    }

    function test_theSameOfferMadeAgainIsAnotherOffer() public {
        bytes32 reviewed = offerAs(alice, bob);
        vm.prank(alice);
        nft.cancelOffer(id);
        bytes32 replacement = offerAs(alice, bob);

        expectError(INFT.StaleOffer.selector, replacement);
        acceptAs(bob, reviewed);
    }

    function test_anOfferLastsThroughItsDeadlineAndNoLonger() public {
        bytes32 offerId = offerAs(alice, bob);
        vm.warp(DEADLINE + 1);
        assertFalse(nft.hasOpenOffer(id));
        assertEq(nft.offerOf(id).id, offerId);
        expectError(INFT.DeadlinePassed.selector, DEADLINE);
        acceptAs(bob, offerId);
        expectError(INFT.DeadlinePassed.selector, DEADLINE);
        offerAs(alice, bob);

        vm.warp(DEADLINE);
        assertTrue(nft.hasOpenOffer(id));
        acceptAs(bob, offerId);
        assertEq(nft.ownerOf(id), bob);
    }

    function test_offerNeedsABundleAndAnotherReceiver() public {
        expectError(INFT.InvalidOfferReceiver.selector, address(0));
        offerAs(alice, address(0));
        expectError(INFT.InvalidOfferReceiver.selector, alice);
        offerAs(alice, alice);
        vm.expectRevert(INFT.EmptyDigest.selector);
        vm.prank(alice);
        nft.offer(id, bob, 0, DEADLINE);
    }

    function testFuzz_eitherPartyCancelsButNotTheWriter(bool byReceiver) public {
        bytes32 offerId = offerAs(alice, bob);
        expectRefusal(INFT.NotPartyToOffer.selector, writer);
        vm.prank(writer);
        nft.cancelOffer(id);

        vm.startPrank(byReceiver ? bob : alice);
        vm.expectEmit();
        emit INFT.OfferCancelled(id, offerId);
        nft.cancelOffer(id);
        expectError(INFT.NoOffer.selector, id);
        nft.cancelOffer(id);
        expectError(INFT.NoOffer.selector, id);
        nft.accept(id, offerId, setupFor(newWriter));
    }

    function test_anOfferStaysDeadWhenTheTokenComesBack() public {
        bytes32 offerId = offerAs(alice, bob);
        transfer(alice, carol);
        transfer(carol, alice);
        expectError(INFT.NoOffer.selector, id);
        acceptAs(bob, offerId);
    }

    function test_aHintIsBoundedAndGoesWithItsOffer() public {
        vm.startPrank(alice);
        nft.offerWithHint(id, bob, BUNDLE, DEADLINE, "https://gateway.example");
        assertEq(nft.offerOf(id).gatewayHint, "https://gateway.example");
        nft.offer(id, carol, BUNDLE, DEADLINE);
        assertEq(nft.offerOf(id).gatewayHint, "");

        expectError(INFT.HintTooLong.selector, uint256(256));
        nft.offerWithHint(id, bob, BUNDLE, DEADLINE, string(new bytes(257)));
    }
}

contract UnclaimedOffersTest is MintedAgent {
    function setUp() public override {
        super.setUp();
        transfer(alice, bob);
    }

    function test_lastClaimantDeliversTheMemoryWithoutANewTenure() public {
        acceptAs(bob, offerAs(alice, bob));
        assertInstalled(id, setupFor(newWriter));
        assertCounters({version: 3, epoch: 3, tenure: 2});
        expectRefusal(INFT.NotPartyToOffer.selector, alice);
        offerAs(alice, bob);
    }

    function testFuzz_lastClaimantOffersToNobodyButTheOwner(address to) public {
        vm.assume(to != bob);
        expectError(INFT.InvalidOfferReceiver.selector, to);
        offerAs(alice, to);
    }

    function test_lastClaimantIsKeptWhileTheTokenIsPassedOn() public {
        transfer(bob, carol);
        expectRefusal(INFT.NotPartyToOffer.selector, bob);
        offerAs(bob, carol);

        acceptAs(carol, offerAs(alice, carol));
        assertInstalled(id, setupFor(newWriter));
    }

    function test_anOfferToAFormerOwnerCannotTakeTheTokenBack() public {
        bytes32 offerId = offerAs(alice, bob);
        transfer(bob, carol);
        expectError(INFT.NoOffer.selector, id);
        acceptAs(bob, offerId);
    }

    function test_rekeyClaimsTheTokenAndDismissesTheLastClaimant() public {
        offerAs(alice, bob);
        rekeyAs(bob, newWriter);
        assertInstalled(id, setupFor(newWriter));
        assertFalse(nft.hasOpenOffer(id));

        transfer(bob, carol);
        assertEq(nft.agentOf(id).lastClaimant, bob);
        expectRefusal(INFT.NotPartyToOffer.selector, alice);
        offerAs(alice, carol);
    }

    function test_lastClaimantCannotDisturbTheOwnersOpenOffer() public {
        bytes32 offerId = offerAs(bob, carol);
        expectError(INFT.OwnerOfferOpen.selector, offerId);
        offerAs(alice, bob);
        vm.startPrank(alice);
        expectRefusal(INFT.NotPartyToOffer.selector, alice);
        nft.cancelOffer(id);

        vm.warp(DEADLINE + 1);
        nft.offer(id, bob, BUNDLE, 2 * DEADLINE);
        assertEq(nft.offerOf(id).from, alice);
    }
}
