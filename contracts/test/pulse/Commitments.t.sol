// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Pulse} from "../../src/Pulse.sol";
import {
    Attestation,
    Commitment,
    CommitmentState,
    IPulse,
    IPulseErrors,
    Tally
} from "../../src/interfaces/IPulse.sol";
import {AgreeableWallet} from "../listing/Fixtures.sol";
import {Committing} from "./Fixtures.sol";

contract CommitmentsTest is Committing {
    function test_theWriterCommitsAndStrangersCannot() public {
        Attestation memory terms = termsFor(ACTION);
        bytes memory signature = attest(terms);
        refuse(other.writer, agent);
        pulse.commit(terms, signature);

        vm.prank(agent.writer);
        assertEq(pulse.commit(terms, signature), 1);
        assertEq(pulse.idOf(agent.id, terms.intentHash), 1);
        Commitment memory made = pulse.commitmentOf(1);
        assertEq(made.opensAt, block.timestamp + DELAY);
        assertEq(made.closesAt, block.timestamp + DELAY + DURATION);
        assertEq(made.reasoningDigest, "reasoning");
        assertTally(attester, Tally(1, 0, 0, 0));
    }

    function test_allOutcomesAreOnOneScale() public {
        assertState(keep(), CommitmentState.Revealed);
        assertEq(pulse.scoreOf(agent.id, attester), 100);
        assertState(violate(), CommitmentState.Violated);
        assertEq(pulse.scoreOf(agent.id, attester), -900);
        pulse.expire(overdue());
        assertEq(pulse.scoreOf(agent.id, attester), -1400);
    }

    function test_countersAreByAttesterAndInTotal() public {
        address first = attester;
        keep();
        useAttester("second attester");
        violate();
        assertTally(first, Tally(0, 1, 0, 0));
        assertTally(attester, Tally(0, 0, 1, 0));
        assertTally(address(0), Tally(0, 1, 1, 0));
    }

    function test_countersFollowTheTokenAndTheOldWriterCannotSlashIt() public {
        keep();
        uint256 id = open(ACTION);
        handOver();
        assertTally(attester, Tally(1, 1, 0, 0));
        expectError(IPulseErrors.WrongIntent.selector, id);
        vm.prank(agent.writer);
        pulse.reveal(id, 0, "spite");
    }

    function test_aSignatureBindsEveryTerm() public {
        bytes memory signature = attest(termsFor(ACTION));
        for (uint256 field = 0; field < 8; ++field) {
            Attestation memory terms = termsFor(ACTION);
            if (field == 0) terms.agentId = other.id;
            if (field == 1) terms.intentHash = "other";
            if (field == 2) terms.reasoningDigest = "other";
            if (field == 3) ++terms.delay;
            if (field == 4) ++terms.duration;
            if (field == 5) terms.attester = address(0);
            if (field == 6) terms.venue = stranger;
            if (field == 7) ++terms.deadline;
            expectForgery(terms, signature);
        }
    }

    function test_aSignatureBindsTheChainAndTheContract() public {
        Attestation memory terms = termsFor(ACTION);
        bytes memory signature = attest(terms);
        vm.chainId(5);
        expectForgery(terms, signature);

        signature = attest(terms);
        pulse = Pulse(create("Pulse", abi.encode(vault, reputation)));
        expectForgery(terms, signature);
    }

    function test_aSignatureWorksOnceAndAtItsSequence() public {
        Attestation memory terms = termsFor(ACTION);
        Attestation memory rival = termsFor("rival");
        bytes memory signature = attest(rival);
        commit(terms);
        expectRefusal(terms, abi.encodeWithSelector(IPulse.AlreadyCommitted.selector, 1));
        expectRefusal(rival, abi.encodeWithSelector(IPulse.StaleSequence.selector, 1));
        ++rival.sequence;
        expectForgery(rival, signature);
    }

    function test_refusesStaleOrEmptyTerms() public {
        Attestation memory terms = termsFor(ACTION);
        vm.warp(terms.deadline + 1);
        expectRefusal(
            terms, abi.encodeWithSelector(IPulse.AttestationExpired.selector, terms.deadline)
        );
        terms.reasoningDigest = 0;
        expectRefusal(terms, abi.encodeWithSelector(IPulse.EmptyDigest.selector));
    }

    function test_theWindowHasLimits() public {
        uint32[2][4] memory windows =
            [[uint32(9), 1], [uint32(10), 0], [uint32(30 days + 1), 1], [uint32(10), 30 days + 1]];
        Attestation memory terms = termsFor(ACTION);
        for (uint256 i = 0; i < windows.length; ++i) {
            (terms.delay, terms.duration) = (windows[i][0], windows[i][1]);
            expectRefusal(terms, abi.encodeWithSelector(IPulse.InvalidWindow.selector, 10, 30 days));
        }
        (terms.delay, terms.duration) = (10, 30 days);
        assertEq(commit(terms), 1);
    }

    function test_aContractCanAttest() public {
        AgreeableWallet wallet = new AgreeableWallet();
        attester = address(wallet);
        assertState(keep(), CommitmentState.Revealed);
        wallet.refuse();
        expectForgery(termsFor(ACTION), "");
    }

    function test_anotherAgentCannotRideOnACopiedHash() public {
        Attestation memory terms = termsFor(ACTION);
        commit(terms);
        terms.agentId = other.id;
        uint256 copy = commit(terms);
        skip(DELAY);
        pulse.reveal(1, bytes32(uint256(1)), ACTION);
        expectError(IPulseErrors.WrongIntent.selector, copy);
        pulse.reveal(copy, bytes32(uint256(1)), ACTION);
    }

    function testFuzz_aStrangersWrongRevealOnlyReverts(
        address caller,
        bytes32 nonce,
        bytes memory action
    ) public {
        vm.assume(caller != agent.owner && caller != agent.writer);
        uint256 id = open(bytes.concat(action, "!"));
        expectError(IPulseErrors.WrongIntent.selector, id);
        vm.prank(caller);
        pulse.reveal(id, nonce, action);
    }

    function testFuzz_atAnyTimeAtMostOneOfRevealAndExpireWorks(uint256 wait) public {
        uint256[4] memory edges =
            [uint256(DELAY - 1), DELAY, DELAY + DURATION, DELAY + DURATION + 1];
        wait = wait % 2 == 0 ? edges[wait / 2 % 4] : wait % (2 * DURATION);
        uint256 id = commit(termsFor(ACTION));
        Commitment memory made = pulse.commitmentOf(id);
        skip(wait);

        bool late = wait > DELAY + DURATION;
        if (wait < DELAY) expectError(IPulseErrors.TooEarly.selector, made.opensAt);
        if (late) expectError(IPulseErrors.TooLate.selector, made.closesAt);
        pulse.reveal(id, bytes32(id), ACTION);

        if (wait < DELAY) {
            expectError(IPulseErrors.NotOverdue.selector, made.closesAt);
        } else if (!late) {
            expectError(IPulseErrors.NotPending.selector, uint8(CommitmentState.Revealed));
        }
        pulse.expire(id);
    }

    function testFuzz_anUnknownIdCannotExpire(uint256 id) public {
        expectError(IPulseErrors.UnknownCommitment.selector, id);
        pulse.expire(id);
    }

    function test_aBatchSkipsWhatCannotExpire() public {
        uint256[] memory ids = new uint256[](6);
        (ids[0], ids[1], ids[2]) = (keep(), overdue(), overdue());
        (ids[3], ids[4], ids[5]) = (ids[1], open(ACTION), 99);
        assertEq(pulse.expireMany(ids), 2);
        assertTally(attester, Tally(1, 1, 0, 2));
    }

    function test_onlyTheVenueExecutesAndOnlyOnce() public {
        venue = address(this);
        uint256 id = open(ACTION);
        vm.startPrank(agent.writer);
        expectError(IPulseErrors.WrongVenue.selector, uint160(venue));
        pulse.execute(id, bytes32(id), ACTION);
        expectError(IPulseErrors.WrongVenue.selector, uint160(venue));
        pulse.recordDrift(id, 0, ACTION, agent.writer);
        vm.stopPrank();

        expectError(IPulseErrors.WrongIntent.selector, id);
        pulse.execute(id, 0, ACTION);
        expectError(IPulseErrors.NoDrift.selector, id);
        pulse.recordDrift(id, bytes32(id), ACTION, agent.writer);
        pulse.execute(id, bytes32(id), ACTION);
        expectError(IPulseErrors.AlreadyExecuted.selector, id);
        pulse.execute(id, bytes32(id), ACTION);

        keep();
        assertTally(attester, Tally(0, 2, 0, 0));
        assertEq(pulse.executionsOf(agent.id, attester, venue), 1, "a bare reveal is not counted");
        assertEq(pulse.executionsOf(agent.id, address(0), venue), 1);
    }

    function testFuzz_pagesNeverRevert(uint256 start, uint256 end) public {
        (start, end) = (start % 2 == 0 ? start % 5 : start, end % 2 == 0 ? end % 5 : end);
        open(ACTION);
        keep();
        open(ACTION);

        Commitment[] memory page = pulse.commitmentsOf(agent.id, start, end);
        Commitment[] memory pending = pulse.pendingBetween(start, end);
        (uint256 inPage, uint256 inPending) = (0, 0);
        for (uint256 id = 1; id <= 3; ++id) {
            if (start < id && id <= end) assertEq(page[inPage++].id, id);
            if (start <= id && id < end && id != 2) assertEq(pending[inPending++].id, id);
        }
        assertEq(page.length, inPage);
        assertEq(pending.length, inPending);
    }

    function expectForgery(Attestation memory terms, bytes memory signature) private {
        vm.prank(nft.ownerOf(terms.agentId));
        expectError(IPulse.InvalidAttestation.selector, uint160(terms.attester));
        pulse.commit(terms, signature);
    }

    function expectRefusal(Attestation memory terms, bytes memory reason) private {
        bytes memory signature = attest(terms);
        vm.expectRevert(reason);
        vm.prank(agent.writer);
        pulse.commit(terms, signature);
    }
}
