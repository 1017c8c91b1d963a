// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {PromusAgentNFT} from "../../src/PromusAgentNFT.sol";
import {TransferValidityProof} from "../../src/interfaces/IERC7857.sol";
import {CommitmentState, IPulse, Tally} from "../../src/interfaces/IPulse.sol";
import {Client} from "../agent/Fixtures.sol";
import {Committing} from "./Fixtures.sol";

contract PublicationTest is Committing {
    function test_eachOutcomeIsPublishedAsItHappens() public {
        uint256 listing = listInVault(agent);
        keep();
        violate();
        pulse.expire(overdue());
        assertEq(pulse.backlogOf(agent.id, listing), 0);
        assertTagged(listing, "kept", 100);
        assertTagged(listing, "violated", -1000);
        assertTagged(listing, "expired", -500);
    }

    function test_aLaterListingCanBeGivenTheWholeHistory() public {
        violate();
        keep();
        assertEq(pulse.publish(agent.id, 10), 0);
        uint256 listing = listSimply(agent);
        assertEq(pulse.publish(agent.id, type(uint256).max), 2);
        assertEq(pulse.publish(agent.id, 10), 0);
        assertEq(feedbackAt(listing, 1), -1000);
    }

    function test_approvingPulseOnlyDelaysAPenalty() public {
        uint256 listing = listSimply(agent);
        vm.prank(agent.owner);
        identity.setApprovalForAll(address(pulse), true);
        uint256 id = overdue();
        vm.expectEmit();
        emit IPulse.PublicationDeferred(agent.id);
        pulse.expire(id);
        assertEq(pulse.scoreOf(agent.id, attester), -500);
        vm.expectRevert("Self-feedback not allowed");
        pulse.publish(agent.id, 1);

        vm.prank(agent.owner);
        identity.setApprovalForAll(address(pulse), false);
        keep();
        assertEq(feedbackAt(listing, 1), -500, "the reward waits behind the penalty");
        assertEq(pulse.backlogOf(agent.id, listing), 1);
    }

    function test_unlinkingAListingDoesNotShieldIt() public {
        uint256 listing = listSimply(agent);
        keep();
        listSimply(agent);
        violate();
        pulse.publishTo(agent.id, listing, 1);
        assertEq(feedbackAt(listing, 2), -1000);
    }

    function test_anAgentCannotSmearAnotherListing() public {
        uint256 listing = listInVault(other);
        violate();
        expectError(IPulse.NotAgentsListing.selector, agent.id, listing);
        pulse.publishTo(agent.id, listing, 1);
        assertEq(reputation.getLastIndex(listing, address(pulse)), 0);
    }

    /// forge-config: default.isolate = true
    function test_noGasLimitEndsACommitmentWithoutPublishingIt() public {
        uint256 listing = listInVault(agent);
        uint256 id = overdue();
        bool ended = false;
        for (uint256 gas = 30_000; !ended && gas < 700_000; gas += 2500) {
            (ended,) = address(pulse).call{gas: gas}(abi.encodeCall(pulse.expire, id));
        }
        assertEq(feedbackAt(listing, 1), -500);
    }

    function test_aRegistryThatBurnsAllGasCannotBlockAnOutcome() public {
        uint256 listing = listInVault(agent);
        uint256 id = overdue();
        vm.etch(address(identity), hex"fe");
        pulse.expire{gas: 600_000}(id);
        assertState(id, CommitmentState.Expired);
        assertEq(pulse.backlogOf(agent.id, listing), 1);
    }

    function test_aCloneStartsAtZero() public {
        keep();
        (, uint256 ownerKey) = makeAddrAndKey("buyer's owner");
        (, uint256 receiverKey) = makeAddrAndKey("stranger");
        TransferValidityProof[] memory proofs =
            new Cloner().proofs(address(nft), agent.id, ownerKey, receiverKey);
        vm.prank(agent.owner);
        agent.id = uint64(nft.iClone(stranger, agent.id, proofs));
        assertTally(address(0), Tally(0, 0, 0, 0));
    }

    function assertTagged(uint256 listing, string memory tag, int128 expected) private view {
        (uint64 count, int128 value, uint8 decimals) =
            reputation.getSummary(listing, only(address(pulse)), "pulse", tag);
        assertEq(abi.encode(count, value, decimals), abi.encode(1, expected, 0), tag);
    }
}

contract Cloner is Client {
    function proofs(address agents, uint256 id, uint256 ownerKey, uint256 receiverKey)
        external
        returns (TransferValidityProof[] memory)
    {
        nft = PromusAgentNFT(agents);
        vm.warp(DEADLINE);
        return prove(termsFor(id, vm.addr(receiverKey), true), ownerKey, receiverKey);
    }
}
