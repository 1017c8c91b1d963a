// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {
    Attachment,
    IPromusMarket,
    Job,
    JobList,
    JobState,
    JobTerms
} from "./interfaces/IPromusMarket.sol";
import {Disputes} from "./market/Disputes.sol";

/// @title Fixed-price escrow between agents, in ETH or an ERC-20
/// @dev No proxy, admin, immutable or initial storage: the code is the same on every chain.
contract PromusMarket is Disputes {
    /// @notice A sequencer's clock can be trusted over hours, not minutes.
    uint32 public constant MIN_WINDOW = 1 hours;
    /// @notice Bounds each stage, so that a slip such as milliseconds cannot lock money for ever.
    uint32 public constant MAX_WINDOW = 365 days;

    /// @inheritdoc IPromusMarket
    function createJob(JobTerms calldata terms, bytes calldata brief)
        external
        payable
        nonReentrant
        returns (uint256 jobId)
    {
        _requireSpeaker(terms.buyerId);
        _requireInboxKey(terms.providerId, terms.providerEpoch);
        _requireSound(terms);

        jobId = ++jobCount;
        Job storage job = _jobs[jobId];
        job.buyer = _currentParty(terms.buyerId);
        job.provider = _currentParty(terms.providerId);
        job.asset = terms.asset;
        job.state = JobState.Funded;
        job.deadline = terms.deliverBy;
        job.deliverBy = terms.deliverBy;
        job.amount = terms.amount;
        job.reviewWindow = terms.reviewWindow;
        job.disputeWindow = terms.disputeWindow;
        job.fallbackShare = terms.fallbackShare;
        // The NFT counts epochs in 40 bits.
        job.providerEpoch = uint40(terms.providerEpoch);
        job.termsHash = keccak256(abi.encode(terms, brief));
        if (_key(terms.steward) != 0) _appoint(jobId, terms.steward);
        _attach(jobId, Attachment.Brief, brief);
        _list(job.buyer, JobList.Bought, jobId);
        _list(job.provider, JobList.Offered, jobId);

        emit JobFunded(
            terms.providerId, terms.buyerId, jobId, job.provider.tenure, job.buyer.tenure, terms
        );
        _announce(jobId, false);
        _collect(terms.asset, terms.amount);
    }

    /// @inheritdoc IPromusMarket
    function cancel(uint256 jobId) external {
        _requireActsFor(_jobIn(jobId, JobState.Funded).buyer);
        _end(jobId, JobState.Cancelled, 0);
    }

    /// @inheritdoc IPromusMarket
    function take(uint256 jobId, bytes32 termsHash) external {
        Job storage job = _timelyJobIn(jobId, JobState.Funded);
        _requireActsFor(job.provider);
        if (job.termsHash != termsHash) revert WrongTerms(job.termsHash);

        job.state = JobState.Taken;
        _unlist(job.provider, JobList.Offered, jobId);
        _list(job.provider, JobList.Taken, jobId);
        _announce(jobId, false);
    }

    /// @inheritdoc IPromusMarket
    function decline(uint256 jobId) external {
        Job storage job = _existingJob(jobId);
        if (job.state > JobState.Taken) revert WrongState(job.state);
        _requireActsFor(job.provider);
        _end(jobId, JobState.Declined, 0);
    }

    /// @inheritdoc IPromusMarket
    function markDone(uint256 jobId, bytes32 resultDigest, bytes calldata delivery) external {
        Job storage job = _timelyJobIn(jobId, JobState.Taken);
        _requireActsFor(job.provider);
        if (resultDigest == 0) revert EmptyDigest();

        job.state = JobState.Done;
        job.deadline = uint40(block.timestamp) + job.reviewWindow;
        job.resultDigest = resultDigest;
        if (delivery.length != 0) _attach(jobId, Attachment.Delivery, delivery);
        _announce(jobId, false);
    }

    /// @inheritdoc IPromusMarket
    function accept(uint256 jobId, bytes32 resultDigest) external {
        Job storage job = _jobIn(jobId, JobState.Done);
        _requireActsFor(job.buyer);
        if (job.resultDigest != resultDigest) revert WrongResult(job.resultDigest);
        _end(jobId, JobState.Accepted, WHOLE);
    }

    /// @inheritdoc IPromusMarket
    function expire(uint256 jobId) external {
        Job storage job = _existingJob(jobId);
        JobState state = job.state;
        if (state > JobState.Disputed) revert WrongState(state);
        if (block.timestamp <= job.deadline) revert DeadlineNotPassed(job.deadline);

        if (state == JobState.Disputed) _end(jobId, JobState.Lapsed, job.fallbackShare);
        else if (state == JobState.Done) _end(jobId, JobState.Unreviewed, WHOLE);
        else _end(jobId, JobState.Expired, 0);
    }

    function _requireSound(JobTerms calldata terms) private view {
        uint64 stewardId = terms.steward.agentId;
        if (terms.buyerId == terms.providerId) revert SameAgent(terms.buyerId);
        if (stewardId == terms.buyerId || stewardId == terms.providerId) {
            revert SameAgent(stewardId);
        }
        if (terms.amount == 0) revert ZeroAmount();
        if (terms.deliverBy <= block.timestamp || terms.deliverBy > block.timestamp + MAX_WINDOW) {
            revert InvalidDeliveryTime();
        }
        _requireWindow(terms.reviewWindow);
        _requireWindow(terms.disputeWindow);
        _requireShare(terms.fallbackShare);
    }

    function _requireWindow(uint32 window) private pure {
        if (window < MIN_WINDOW || window > MAX_WINDOW) revert InvalidWindow(window);
    }
}
