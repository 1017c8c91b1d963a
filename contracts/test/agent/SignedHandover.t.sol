// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";

import {PromusAgentNFT} from "../../src/PromusAgentNFT.sol";
import {SignedHandover} from "../../src/agent/SignedHandover.sol";
import {
    IERC7857,
    OracleType,
    TransferValidityProof,
    TransferValidityProofOutput
} from "../../src/interfaces/IERC7857.sol";
import {Agent, IPromusAgentNFT as INFT, Offer} from "../../src/interfaces/IPromusAgentNFT.sol";
import {Terms} from "../../src/libraries/HandoverSignatures.sol";
import {MintedAgent} from "./Fixtures.sol";

contract ContractWallet is IERC1271 {
    address private immutable SIGNER;

    constructor(address signer) {
        SIGNER = signer;
    }

    function isValidSignature(bytes32 hash, bytes memory signature) external view returns (bytes4) {
        return ECDSA.recover(hash, signature) == SIGNER ? this.isValidSignature.selector : bytes4(0);
    }
}

contract SignedHandoverTest is MintedAgent {
    function test_selectorsAreTheStandards() public view {
        assertEq(nft.iTransfer.selector, bytes4(0xb0654873));
        assertEq(nft.iClone.selector, bytes4(0xe915c38a));
        assertEq(nft.verifier(), address(nft));
    }

    function test_iTransferClearsTheAgentAndLeavesTheOfferOpen() public {
        TransferValidityProof[] memory proofs = transferProof();
        bytes[] memory sealedKeys = new bytes[](1);
        sealedKeys[0] = "sealed key";
        vm.expectEmit();
        emit IERC7857.Transferred(id, alice, bob);
        vm.expectEmit();
        emit IERC7857.PublishedSealedKey(bob, id, sealedKeys);
        submit(proofs);

        assertEq(nft.ownerOf(id), bob);
        assertUnclaimed(id);
        assertCounters({version: 2, epoch: 2, tenure: 2});
        Offer memory open = nft.offerOf(id);
        assertEq(abi.encode(open), abi.encode(Offer(open.id, alice, bob, DEADLINE, BUNDLE, "")));

        acceptAs(bob, open.id);
        assertInstalled(id, setupFor(newWriter));
    }

    function test_supportsTheStandardsWholeListOfFunctions() public view {
        bytes4 handover = nft.verifier.selector ^ nft.iTransfer.selector ^ nft.iClone.selector
            ^ nft.delegateAccess.selector ^ nft.getDelegateAccess.selector;
        bytes4 usage = nft.authorizeUsage.selector ^ nft.revokeAuthorization.selector
            ^ nft.authorizedUsersOf.selector;
        bytes4 shared = nft.ownerOf.selector ^ nft.approve.selector ^ nft.getApproved.selector
            ^ nft.setApprovalForAll.selector ^ nft.isApprovedForAll.selector;
        assertTrue(nft.supportsInterface(handover ^ usage ^ shared));
        assertTrue(nft.supportsInterface(nft.verifyTransferValidity.selector));
    }

    function test_theSellerCanSwapTheSignedOfferButNotStopTheClaim() public {
        submit(transferProof());
        bytes32 signed = nft.offerOf(id).id;
        vm.prank(alice);
        bytes32 swapped = nft.offer(id, bob, "another bundle", type(uint64).max);
        expectError(INFT.StaleOffer.selector, swapped);
        acceptAs(bob, signed);

        rekeyAs(bob, newWriter);
        assertInstalled(id, setupFor(newWriter));
        assertFalse(nft.hasOpenOffer(id));
        expectRefusal(INFT.NotPartyToOffer.selector, alice);
        offerAs(alice, bob);
    }

    function test_iTransferNeedsAnApprovedCaller() public {
        TransferValidityProof[] memory proofs = transferProof();
        expectNoApproval(bob, id);
        vm.prank(bob);
        nft.iTransfer(bob, id, proofs);

        vm.prank(alice);
        nft.approve(bob, id);
        vm.prank(bob);
        nft.iTransfer(bob, id, proofs);
        assertEq(nft.offerOf(id).from, alice);
    }

    function test_bothPartiesMustSign() public {
        Terms memory terms = termsFor(id, bob, false);
        assertNotSignedBy(alice, prove(terms, BOB_KEY, BOB_KEY));
        assertNotSignedBy(bob, prove(terms, ALICE_KEY, ALICE_KEY));

        TransferValidityProof[] memory proofs = transferProof();
        proofs[0].accessProof.proof = new bytes(65);
        assertNotSignedBy(bob, proofs);
        proofs[0].accessProof.proof = "";
        assertNotSignedBy(bob, proofs);
    }

    function test_aDelegateSignsForTheReceiverUntilRevoked() public {
        TransferValidityProof[] memory proofs =
            prove(termsFor(id, bob, false), ALICE_KEY, CAROL_KEY);
        vm.expectEmit();
        emit IERC7857.DelegateAccess(bob, carol);
        vm.prank(bob);
        nft.delegateAccess(carol);
        assertEq(nft.verifyTransferValidity(proofs)[0].accessAssistant, carol);

        vm.prank(bob);
        nft.delegateAccess(address(0));
        assertNotSignedBy(bob, proofs);
    }

    function test_aDelegateCannotSignForTheOwner() public {
        vm.prank(alice);
        nft.delegateAccess(carol);
        assertNotSignedBy(alice, prove(termsFor(id, bob, false), CAROL_KEY, BOB_KEY));
    }

    function test_contractWalletsSignThroughErc1271() public {
        alice = address(new ContractWallet(alice));
        bob = address(new ContractWallet(bob));
        id = mintAs(alice, "first", writer);

        assertNotSignedBy(bob, prove(termsFor(id, bob, false), ALICE_KEY, CAROL_KEY));
        submit(transferProof());
        assertEq(nft.ownerOf(id), bob);
    }

    function test_anAccountWithDelegatedCodeStillSignsWithItsKey() public {
        vm.etch(bob, hex"00");
        submit(transferProof());
        assertEq(nft.ownerOf(id), bob);
    }

    function testFuzz_aProofIsUselessOnAnotherChain(uint32 chainId) public {
        vm.assume(chainId != block.chainid);
        TransferValidityProof[] memory proofs = transferProof();
        vm.chainId(chainId);
        assertNotSignedBy(alice, proofs);
    }

    function test_aProofIsUselessOnAnotherContract() public {
        TransferValidityProof[] memory proofs = transferProof();
        nft = new PromusAgentNFT();
        assertEq(mintAs(alice, "first", writer), id);
        assertNotSignedBy(alice, proofs);
    }

    function test_aProofIsUselessForAnotherToken() public {
        TransferValidityProof[] memory proofs = transferProof();
        id = mintAs(alice, "twin", writer);
        vm.expectRevert(SignedHandover.WrongTerms.selector);
        submit(proofs);

        setTerms(proofs, termsFor(id, bob, false));
        assertNotSignedBy(alice, proofs);
    }

    function test_aProofIsUselessInAnotherEpoch() public {
        TransferValidityProof[] memory proofs = transferProof();
        submit(proofs);
        transfer(bob, alice);
        vm.expectRevert(abi.encodeWithSelector(SignedHandover.StaleProof.selector, 3, agentHead));
        submit(proofs);

        setTerms(proofs, termsFor(id, bob, false));
        assertNotSignedBy(alice, proofs);
    }

    function test_aProofIsUselessOnceTheAgentHeadMoves() public {
        TransferValidityProof[] memory proofs = transferProof();
        vm.prank(writer);
        nft.advanceHeads(id, agentHead, userHead, "a2", userHead);
        vm.expectRevert(
            abi.encodeWithSelector(SignedHandover.StaleProof.selector, 1, bytes32("a2"))
        );
        submit(proofs);
    }

    function test_aProofIsUselessAfterItsDeadline() public {
        TransferValidityProof[] memory proofs = transferProof();
        vm.warp(DEADLINE + 1);
        expectError(INFT.DeadlinePassed.selector, DEADLINE);
        nft.verifyTransferValidity(proofs);
    }

    function test_aProofServesOneFunctionAndOneReceiver() public {
        TransferValidityProof[] memory toTransfer = transferProof();
        TransferValidityProof[] memory toClone = prove(termsFor(id, bob, true), ALICE_KEY, BOB_KEY);
        vm.startPrank(alice);
        vm.expectRevert(SignedHandover.WrongTerms.selector);
        nft.iClone(bob, id, toTransfer);
        vm.expectRevert(SignedHandover.WrongTerms.selector);
        nft.iTransfer(bob, id, toClone);
        vm.expectRevert(SignedHandover.WrongTerms.selector);
        nft.iTransfer(carol, id, toTransfer);
        vm.expectRevert(SignedHandover.WrongTerms.selector);
        nft.iClone(carol, id, toClone);
    }

    function test_theBundleAndItsKeysAreSigned() public {
        TransferValidityProof[] memory proofs = transferProof();
        proofs[0].ownershipProof.newDataHash = "other";
        proofs[0].accessProof.newDataHash = "other";
        assertNotSignedBy(alice, proofs);

        proofs = transferProof();
        proofs[0].ownershipProof.sealedKey = "other";
        assertNotSignedBy(alice, proofs);

        proofs = transferProof();
        proofs[0].ownershipProof.encryptedPubKey = "other";
        proofs[0].accessProof.encryptedPubKey = "";
        assertNotSignedBy(alice, proofs);
    }

    function test_malformedProofsAreRefused() public {
        TransferValidityProof[][7] memory cases;
        cases[0] = new TransferValidityProof[](0);
        cases[1] = new TransferValidityProof[](2);
        for (uint256 i = 2; i < cases.length; ++i) {
            cases[i] = transferProof();
        }
        cases[2][0].accessProof.oldDataHash = "other";
        cases[3][0].accessProof.newDataHash = "other";
        cases[4][0].accessProof.encryptedPubKey = "other";
        cases[5][0].accessProof.nonce = "other";
        cases[6][0].accessProof.nonce = "short";
        cases[6][0].ownershipProof.nonce = "short";

        for (uint256 i = 0; i < cases.length; ++i) {
            vm.expectRevert(SignedHandover.MalformedProof.selector);
            submit(cases[i]);
        }
    }

    function test_aProofCannotBurnTheToken() public {
        TransferValidityProof[] memory proofs =
            prove(termsFor(id, address(0), false), ALICE_KEY, BOB_KEY);
        expectError(ERC721InvalidReceiver.selector, address(0));
        vm.prank(alice);
        nft.iTransfer(address(0), id, proofs);
    }

    function test_verifyingReportsTheProofAndSpendsNothing() public {
        TransferValidityProof[] memory proofs = transferProof();
        proofs[0].accessProof.encryptedPubKey = "";
        bytes memory nonce = proofs[0].accessProof.nonce;
        TransferValidityProofOutput memory expected = TransferValidityProofOutput(
            agentHead, BUNDLE, "sealed key", "receiver key", "", bob, nonce, nonce
        );
        assertEq(abi.encode(nft.verifyTransferValidity(proofs)[0]), abi.encode(expected));

        submit(proofs);
        assertEq(nft.ownerOf(id), bob);
    }

    function test_iCloneMakesAnUnclaimedCopyAndLeavesTheOriginal() public {
        TransferValidityProof[] memory proofs = prove(termsFor(id, bob, true), ALICE_KEY, BOB_KEY);
        Agent memory original = nft.agentOf(id);
        vm.expectEmit();
        emit IERC7857.Cloned(id, 2, alice, bob);
        vm.prank(alice);
        uint256 cloneId = nft.iClone(bob, id, proofs);
        assertEq(abi.encode(nft.agentOf(id)), abi.encode(original));

        id = cloneId;
        assertEq(nft.ownerOf(id), bob);
        assertUnclaimed(id);
        assertEq(nft.agentOf(id).agentHead, agentHead);
        assertEq(nft.agentOf(id).lastClaimant, alice);
        assertCounters({version: 1, epoch: 1, tenure: 1});
        acceptAs(bob, nft.offerOf(id).id);
        assertInstalled(id, setupFor(newWriter));
    }

    function test_onlyTheOwnerClonesAndOncePerProof() public {
        Terms memory terms = termsFor(id, bob, true);
        TransferValidityProof[] memory proofs = prove(terms, ALICE_KEY, BOB_KEY);
        expectRefusal(INFT.NotOwner.selector, writer);
        vm.prank(writer);
        nft.iClone(bob, id, proofs);

        vm.startPrank(alice);
        nft.iClone(bob, id, proofs);
        vm.expectRevert(SignedHandover.ProofSpent.selector);
        nft.iClone(bob, id, proofs);

        terms.salt = "another";
        assertEq(nft.iClone(bob, id, prove(terms, ALICE_KEY, BOB_KEY)), 3);
    }

    function test_aSpentProofStaysSpentWhenItsUnsignedFieldsChange() public {
        TransferValidityProof[] memory proofs = prove(termsFor(id, bob, true), ALICE_KEY, BOB_KEY);
        vm.startPrank(alice);
        nft.iClone(bob, id, proofs);

        proofs[0].ownershipProof.oracleType = OracleType.ZKP;
        proofs[0].accessProof.encryptedPubKey = "";
        vm.expectRevert(SignedHandover.ProofSpent.selector);
        nft.iClone(bob, id, proofs);
    }

    function transferProof() private view returns (TransferValidityProof[] memory) {
        return prove(termsFor(id, bob, false), ALICE_KEY, BOB_KEY);
    }

    function submit(TransferValidityProof[] memory proofs) private {
        vm.prank(alice);
        nft.iTransfer(bob, id, proofs);
    }

    function assertNotSignedBy(address signer, TransferValidityProof[] memory proofs) private {
        expectError(SignedHandover.InvalidSignature.selector, signer);
        submit(proofs);
    }
}
