// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {EnumerableSet} from "@openzeppelin/contracts/utils/structs/EnumerableSet.sol";

import {
    Attachment,
    IPromusMarket,
    Job,
    JobList,
    JobState,
    Party
} from "../interfaces/IPromusMarket.sol";
import {Blobs} from "../libraries/Blobs.sol";
import {Credits} from "./Credits.sol";

/// @notice The jobs, their attachments and lists, and the one way in which a job ends.
abstract contract JobBook is Credits {
    using EnumerableSet for EnumerableSet.UintSet;

    /// @notice The steward's fee, in basis points of a job's amount.
    uint16 public constant FEE = 500;
    uint16 internal constant WHOLE = 10_000;

    /// @inheritdoc IPromusMarket
    uint256 public jobCount;

    mapping(uint256 jobId => Job) internal _jobs;
    mapping(uint256 jobId => mapping(Attachment => address blob)) private _attachments;
    mapping(uint256 party => mapping(JobList => EnumerableSet.UintSet)) private _lists;

    /// @inheritdoc IPromusMarket
    function jobOf(uint256 jobId) external view returns (Job memory) {
        return _existingJob(jobId);
    }

    /// @inheritdoc IPromusMarket
    function attachmentOf(uint256 jobId, Attachment kind) external view returns (bytes memory) {
        _existingJob(jobId);
        return Blobs.read(_attachments[jobId][kind]);
    }

    /// @inheritdoc IPromusMarket
    function openJobsOf(Party calldata party, JobList list, uint256 start, uint256 end)
        external
        view
        returns (uint256[] memory jobIds, uint256 total)
    {
        EnumerableSet.UintSet storage jobs = _lists[_key(party)][list];
        return (jobs.values(start, end), jobs.length());
    }

    function _attach(uint256 jobId, Attachment kind, bytes calldata payload) internal {
        _requirePayload(payload);
        _attachments[jobId][kind] = Blobs.write(payload);
    }

    function _list(Party memory party, JobList list, uint256 jobId) internal {
        _lists[_key(party)][list].add(jobId);
    }

    function _unlist(Party memory party, JobList list, uint256 jobId) internal {
        _lists[_key(party)][list].remove(jobId);
    }

    /// @dev The fee and the payout round down, and the refund is the rest, so no unit is lost.
    /// It calls nothing, so no asset or recipient can keep a job from ending.
    function _end(uint256 jobId, JobState outcome, uint16 share) internal {
        Job storage job = _jobs[jobId];
        bool disputed = job.state == JobState.Disputed;
        _unlist(job.buyer, JobList.Bought, jobId);
        _unlist(job.provider, job.state == JobState.Funded ? JobList.Offered : JobList.Taken, jobId);
        if (disputed) _unlist(job.steward, JobList.Judging, jobId);

        uint128 fee = _hasSteward(job) && _bearsFee(outcome) ? _portion(job.amount, FEE) : 0;
        uint128 payout = _portion(job.amount - fee, share);
        uint128 refund = job.amount - fee - payout;
        job.state = outcome;
        job.deadline = uint40(block.timestamp);
        job.payout = payout;
        job.fee = fee;
        _credit(job.buyer, job.asset, refund);
        _credit(job.provider, job.asset, payout);
        _credit(job.steward, job.asset, fee);

        emit JobEnded(jobId, outcome, refund, payout, fee);
        _announce(jobId, disputed || fee != 0);
    }

    function _announce(uint256 jobId, bool toSteward) internal {
        Job storage job = _jobs[jobId];
        _tell(job.buyer, jobId, job);
        _tell(job.provider, jobId, job);
        if (toSteward && _hasSteward(job)) _tell(job.steward, jobId, job);
    }

    function _existingJob(uint256 jobId) internal view returns (Job storage job) {
        job = _jobs[jobId];
        if (job.state == JobState.None) revert UnknownJob(jobId);
    }

    function _jobIn(uint256 jobId, JobState state) internal view returns (Job storage job) {
        job = _existingJob(jobId);
        if (job.state != state) revert WrongState(job.state);
    }

    /// @dev For steps that would change what `expire` does, so that nobody can race it.
    function _timelyJobIn(uint256 jobId, JobState state) internal view returns (Job storage job) {
        job = _jobIn(jobId, state);
        if (block.timestamp > job.deadline) revert DeadlinePassed(job.deadline);
    }

    function _hasSteward(Job storage job) internal view returns (bool) {
        return job.steward.agentId != 0;
    }

    function _requireShare(uint16 share) internal pure {
        if (share > WHOLE) revert InvalidShare(share);
    }

    function _tell(Party storage party, uint256 jobId, Job storage job) private {
        emit JobChanged(party.agentId, jobId, party.tenure, job.state, job.deadline);
    }

    function _bearsFee(JobState outcome) private pure returns (bool) {
        return
            outcome == JobState.Accepted || outcome == JobState.Unreviewed
                || outcome == JobState.Ruled;
    }

    function _portion(uint128 amount, uint16 share) private pure returns (uint128) {
        return uint128(uint256(amount) * share / WHOLE);
    }
}
