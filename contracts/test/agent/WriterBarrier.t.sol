// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC721} from "@openzeppelin/contracts/token/ERC721/IERC721.sol";

import {SignedHandover} from "../../src/agent/SignedHandover.sol";
import {TransferValidityProof} from "../../src/interfaces/IERC7857.sol";
import {IPromusAgentNFT as INFT} from "../../src/interfaces/IPromusAgentNFT.sol";
import {MintedAgent} from "./Fixtures.sol";

contract WriterBarrierTest is MintedAgent {
    function test_writerHasNoneOfTheOwnersPowers() public {
        vm.prank(alice);
        nft.authorizeUsage(id, writer);

        assertCannotTake(writer, id);
        vm.startPrank(writer);
        expectRefusal(INFT.NotOwner.selector, writer);
        nft.setKeystore(id, keystore, "k2");
        expectRefusal(INFT.NotOwner.selector, writer);
        nft.rekey(id, setupFor(newWriter));
        expectRefusal(INFT.NotOwner.selector, writer);
        nft.authorizeUsage(id, carol);
        expectRefusal(INFT.NotPartyToOffer.selector, writer);
        nft.offer(id, carol, BUNDLE, DEADLINE);
    }

    function test_ownerCannotEmpowerTheWriter() public {
        uint256 other = mintAs(alice, "second", newWriter);
        vm.startPrank(alice);
        expectForbidden(writer);
        nft.approve(writer, id);
        expectForbidden(writer);
        nft.approve(writer, other);
        expectForbidden(writer);
        nft.setApprovalForAll(writer, true);
        expectForbidden(writer);
        nft.delegateAccess(writer);
        expectForbidden(writer);
        nft.offer(id, writer, BUNDLE, DEADLINE);
    }

    function test_anOperatorCannotApproveTheWriter() public {
        vm.prank(alice);
        nft.setApprovalForAll(carol, true);
        expectForbidden(writer);
        vm.prank(carol);
        nft.approve(writer, id);
    }

    function test_becomingWriterEndsEarlierPowersForGood() public {
        uint256 other = mintAs(alice, "second", newWriter);
        vm.startPrank(alice);
        nft.approve(carol, id);
        nft.approve(carol, other);
        nft.setApprovalForAll(carol, true);
        nft.delegateAccess(carol);
        vm.stopPrank();

        vm.expectEmit();
        emit IERC721.Approval(alice, address(0), id);
        vm.expectEmit();
        emit IERC721.ApprovalForAll(alice, carol, false);
        rekeyAs(alice, carol);
        assertCannotTake(carol, id);
        assertCannotTake(carol, other);

        rekeyAs(alice, newWriter);
        assertCannotTake(carol, id);
        assertCannotTake(carol, other);
        assertEq(nft.getDelegateAccess(alice), address(0));
    }

    function test_mintAndAcceptEndTheWritersOperatorApproval() public {
        vm.prank(bob);
        nft.setApprovalForAll(newWriter, true);
        acceptAs(bob, offerAs(alice, bob));
        assertCannotTake(newWriter, id);

        vm.prank(carol);
        nft.setApprovalForAll(newWriter, true);
        assertCannotTake(newWriter, mintAs(carol, "first", newWriter));
    }

    function test_becomingWriterEndsAnOfferToThatAccount() public {
        bytes32 offerId = offerAs(alice, carol);
        rekeyAs(alice, carol);
        expectError(INFT.NoOffer.selector, id);
        acceptAs(carol, offerId);
    }

    function test_namingAWriterAffectsNoOtherOwner() public {
        vm.prank(alice);
        nft.setApprovalForAll(carol, true);
        mintAs(bob, "first", carol);

        vm.prank(carol);
        nft.transferFrom(alice, bob, id);
        assertEq(nft.ownerOf(id), bob);
    }

    function test_ownerMayStillGiveATokenToASiblingsOrFormerWriter() public {
        uint256 other = mintAs(alice, "second", carol);
        acceptAs(carol, offerAs(alice, carol));
        assertEq(nft.ownerOf(id), carol);

        vm.prank(alice);
        nft.transferFrom(alice, writer, other);
        assertEq(nft.ownerOf(other), writer);
    }

    function test_anyoneMayNameAnotherAgentsWalletAsWriter() public {
        assertTrue(nft.speaksFor(mintAs(bob, "first", writer), writer));
        assertTrue(nft.speaksFor(id, writer));
    }

    function test_writerIsNeverTheOwnerOrZero() public {
        expectError(INFT.InvalidWriter.selector, bob);
        mintAs(bob, "first", bob);
        expectError(INFT.InvalidWriter.selector, alice);
        rekeyAs(alice, alice);
        expectError(INFT.InvalidWriter.selector, address(0));
        rekeyAs(alice, address(0));

        bytes32 offerId = offerAs(alice, newWriter);
        expectError(INFT.InvalidWriter.selector, newWriter);
        acceptAs(newWriter, offerId);
        expectForbidden(writer);
        transfer(alice, writer);
    }

    function test_writerCanNeitherSignForTheOwnerNorSubmitAGoodProof() public {
        TransferValidityProof[] memory proofs = prove(termsFor(id, bob, false), WRITER_KEY, BOB_KEY);
        expectError(SignedHandover.InvalidSignature.selector, alice);
        vm.prank(alice);
        nft.iTransfer(bob, id, proofs);

        vm.prank(bob);
        nft.delegateAccess(writer);
        proofs = prove(termsFor(id, bob, false), ALICE_KEY, WRITER_KEY);
        expectNoApproval(writer, id);
        vm.prank(writer);
        nft.iTransfer(bob, id, proofs);
    }

    function test_writerCannotReceiveAClone() public {
        TransferValidityProof[] memory proofs =
            prove(termsFor(id, writer, true), ALICE_KEY, WRITER_KEY);
        expectForbidden(writer);
        vm.prank(alice);
        nft.iClone(writer, id, proofs);
    }

    function expectForbidden(address account) private {
        expectError(INFT.ForbiddenToWriter.selector, account);
    }

    function assertCannotTake(address account, uint256 agentId) private {
        address owner = nft.ownerOf(agentId);
        address accomplice = makeAddr("accomplice");
        assertNotEq(nft.getApproved(agentId), account);
        assertFalse(nft.isApprovedForAll(owner, account));

        vm.startPrank(account);
        expectNoApproval(account, agentId);
        nft.transferFrom(owner, accomplice, agentId);
        expectNoApproval(account, agentId);
        nft.safeTransferFrom(owner, accomplice, agentId);
        expectError(ERC721InvalidApprover.selector, account);
        nft.approve(accomplice, agentId);
        vm.stopPrank();
    }
}
