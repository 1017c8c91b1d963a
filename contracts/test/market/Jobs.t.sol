// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {AgentAware} from "../../src/AgentAware.sol";
import {
    Attachment,
    IPromusMarket,
    JobList,
    JobState,
    JobTerms,
    Party
} from "../../src/interfaces/IPromusMarket.sol";
import {OpenMarket} from "./Fixtures.sol";

contract JobsTest is OpenMarket {
    function testFuzz_acceptingPays95And5(uint128 amount, bool inTokens) public {
        terms.amount = uint128(bound(amount, 1, type(uint128).max));
        if (inTokens) terms.asset = address(token);
        uint256 fee = terms.amount / 20;
        assertEnded(settledJob(), JobState.Accepted, 0, terms.amount - fee, fee);
    }

    function test_noStewardMeansNoFee() public {
        delete terms.steward;
        assertEnded(settledJob(), JobState.Accepted, 0, 1000, 0);
    }

    function test_buyerCancelsOnlyAnUntakenJob() public {
        uint256 id = fund();
        refuse(provider.writer, buyer);
        market.cancel(id);
        vm.prank(buyer.writer);
        market.cancel(id);
        assertEnded(id, JobState.Cancelled, 1000, 0, 0);

        id = jobIn(JobState.Taken);
        expectError(IPromusMarket.WrongState.selector, uint8(JobState.Taken));
        vm.prank(buyer.writer);
        market.cancel(id);
    }

    function testFuzz_providerDeclinesUntilDelivery(bool taken) public {
        uint256 id = jobIn(taken ? JobState.Taken : JobState.Funded);
        refuse(buyer.writer, provider);
        market.decline(id);
        vm.prank(provider.writer);
        market.decline(id);
        assertEnded(id, JobState.Declined, 1000, 0, 0);

        id = jobIn(JobState.Done);
        expectError(IPromusMarket.WrongState.selector, uint8(JobState.Done));
        vm.prank(provider.writer);
        market.decline(id);
    }

    function testFuzz_vanishedProviderMeansARefund(bool taken) public {
        uint256 id = jobIn(taken ? JobState.Taken : JobState.Funded);
        vm.warp(terms.deliverBy);
        expectError(IPromusMarket.DeadlineNotPassed.selector, terms.deliverBy);
        market.expire(id);

        passDeadline(id);
        expectError(IPromusMarket.DeadlinePassed.selector, terms.deliverBy);
        vm.prank(provider.writer);
        taken ? market.markDone(id, RESULT, "") : market.take(id, termsHash());
        market.expire(id);
        assertEnded(id, JobState.Expired, 1000, 0, 0);
    }

    function test_reviewRunsInFullAndThenSilencePays() public {
        uint256 id = jobIn(JobState.Taken);
        vm.warp(terms.deliverBy);
        vm.prank(provider.writer);
        market.markDone(id, RESULT, "");
        uint256 closes = terms.deliverBy + 1 days;
        vm.warp(closes);
        expectError(IPromusMarket.DeadlineNotPassed.selector, closes);
        market.expire(id);

        passDeadline(id);
        expectError(IPromusMarket.DeadlinePassed.selector, closes);
        vm.prank(buyer.writer);
        market.dispute(id, "late");
        market.expire(id);
        assertEnded(id, JobState.Unreviewed, 0, 950, 50);
    }

    function test_eachStepIsOneSidesAndNamesWhatItRead() public {
        uint256 id = fund();
        refuse(buyer.writer, provider);
        market.take(id, termsHash());
        vm.startPrank(provider.writer);
        expectError(IPromusMarket.WrongTerms.selector, uint256(termsHash()));
        market.take(id, "other terms");
        market.take(id, termsHash());
        vm.expectRevert(IPromusMarket.EmptyDigest.selector);
        market.markDone(id, 0, "");
        vm.stopPrank();

        refuse(buyer.writer, provider);
        market.markDone(id, RESULT, "");
        vm.prank(provider.writer);
        market.markDone(id, RESULT, "");
        refuse(provider.writer, buyer);
        market.accept(id, RESULT);
        refuse(provider.writer, buyer);
        market.dispute(id, "key");
        expectError(IPromusMarket.WrongResult.selector, uint256(RESULT));
        vm.prank(buyer.writer);
        market.accept(id, "other result");
    }

    function test_unsoundTermsAreRefused() public {
        JobTerms memory sound = terms;
        terms.amount = 0;
        refuseTerms(sound, abi.encodePacked(IPromusMarket.ZeroAmount.selector));
        terms.deliverBy = uint40(block.timestamp);
        refuseTerms(sound, abi.encodePacked(IPromusMarket.InvalidDeliveryTime.selector));
        terms.deliverBy = uint40(block.timestamp + 365 days + 1);
        refuseTerms(sound, abi.encodePacked(IPromusMarket.InvalidDeliveryTime.selector));
        terms.reviewWindow = 3599;
        refuseTerms(sound, abi.encodeWithSelector(IPromusMarket.InvalidWindow.selector, 3599));
        terms.disputeWindow = 366 days;
        refuseTerms(sound, abi.encodeWithSelector(IPromusMarket.InvalidWindow.selector, 366 days));
        terms.fallbackShare = 10_001;
        refuseTerms(sound, abi.encodeWithSelector(IPromusMarket.InvalidShare.selector, 10_001));
    }

    function test_wrongAgentsAreRefused() public {
        JobTerms memory sound = terms;
        terms.providerId = buyer.id;
        refuseTerms(sound, abi.encodeWithSelector(IPromusMarket.SameAgent.selector, buyer.id));
        terms.steward = first(buyer);
        refuseTerms(sound, abi.encodeWithSelector(IPromusMarket.SameAgent.selector, buyer.id));
        terms.steward = first(provider);
        refuseTerms(sound, abi.encodeWithSelector(IPromusMarket.SameAgent.selector, provider.id));
        terms.steward = Party(0, 1);
        refuseTerms(sound, abi.encodeWithSelector(AgentAware.ERC721NonexistentToken.selector, 0));
        terms.providerEpoch = 2;
        refuseTerms(sound, abi.encodeWithSelector(AgentAware.StaleEpoch.selector, provider.id, 1));
        terms.buyerId = steward.id;
        refuseTerms(
            sound, abi.encodeWithSelector(AgentAware.NotSpeaker.selector, steward.id, buyer.writer)
        );
        sell(steward);
        refuseTerms(
            sound, abi.encodeWithSelector(IPromusMarket.StaleTenure.selector, steward.id, 2)
        );
        terms.steward.tenure = 2;
        refuseTerms(sound, abi.encodeWithSelector(AgentAware.Unclaimed.selector, steward.id));
    }

    function test_unknownJobsAreRefused() public {
        expectError(IPromusMarket.UnknownJob.selector, 1);
        market.expire(1);
        expectError(IPromusMarket.UnknownJob.selector, 0);
        market.jobOf(0);
    }

    function test_logsSayWhoHiresWhomAndForWhat() public {
        vm.expectEmit();
        emit IPromusMarket.JobFunded(provider.id, buyer.id, 1, 1, 1, terms);
        uint256 id = jobIn(JobState.Done);

        vm.expectEmit();
        emit IPromusMarket.JobEnded(id, JobState.Accepted, 0, 950, 50);
        for (uint256 agentId = buyer.id; agentId <= steward.id; ++agentId) {
            vm.expectEmit();
            emit IPromusMarket.JobChanged(
                agentId, id, 1, JobState.Accepted, uint40(block.timestamp)
            );
        }
        vm.prank(buyer.writer);
        market.accept(id, RESULT);
    }

    function testFuzz_attachmentsComeBackFromState(uint256 size, bytes1 lead) public {
        bytes memory delivery = new bytes(bound(size, 1, 4096));
        delivery[delivery.length - 1] = 0xff;
        delivery[0] = lead;
        uint256 id = jobIn(JobState.Taken);
        assertEq(market.attachmentOf(id, Attachment.Delivery), "");
        vm.startPrank(provider.writer);
        expectError(AgentAware.PayloadTooLarge.selector, 4097, 4096);
        market.markDone(id, RESULT, new bytes(4097));
        market.markDone(id, RESULT, delivery);
        assertEq(market.attachmentOf(id, Attachment.Brief), BRIEF);
        assertEq(market.attachmentOf(id, Attachment.Delivery), delivery);
    }

    function test_offersDoNotBuryTakenJobs() public {
        for (uint256 i = 0; i < 5; ++i) {
            fund();
        }
        uint256 taken = jobIn(JobState.Taken);
        assertEq(listed(first(provider), JobList.Taken).length, 1);
        assertEq(listed(first(provider), JobList.Taken)[0], taken);

        (uint256[] memory page, uint256 total) =
            market.openJobsOf(first(provider), JobList.Offered, 3, 100);
        assertEq(total, 5);
        assertEq(abi.encodePacked(page), abi.encode(4, 5));
        (page,) = market.openJobsOf(first(provider), JobList.Offered, 50, 100);
        assertEq(page.length, 0);
    }

    function test_aJobSurvivesARekey() public {
        uint256 id = jobIn(JobState.Taken);
        rekey(provider, newWriter);
        refuse(provider.writer, provider);
        market.decline(id);
        vm.prank(newWriter);
        market.markDone(id, RESULT, "");
        vm.prank(buyer.owner);
        market.accept(id, RESULT);
        vm.prank(newWriter);
        market.withdraw(first(provider), ETH);
        assertEq(newWriter.balance, 950);
    }

    function test_aJobStaysWithTheSeller() public {
        uint256 id = jobIn(JobState.Taken);
        sell(provider);
        rekey(provider, newWriter);
        address[3] memory others = [stranger, newWriter, provider.writer];
        for (uint256 i = 0; i < others.length; ++i) {
            refuse(others[i], provider);
            market.markDone(id, RESULT, "");
            refuse(others[i], provider);
            market.withdraw(first(provider), ETH);
        }
        assertEq(listed(Party(provider.id, 2), JobList.Taken).length, 0);

        vm.prank(provider.owner);
        market.markDone(id, RESULT, "");
        sell(buyer);
        refuse(stranger, buyer);
        market.dispute(id, "key");
        vm.prank(buyer.owner);
        market.accept(id, RESULT);
        vm.prank(provider.owner);
        market.withdraw(first(provider), ETH);
        assertEq(provider.owner.balance, 950);
    }

    function refuseTerms(JobTerms memory sound, bytes memory reason) private {
        vm.expectRevert(reason);
        fund();
        terms = sound;
    }
}
