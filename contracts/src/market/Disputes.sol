// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Bytes} from "@openzeppelin/contracts/utils/Bytes.sol";

import {Agent} from "../interfaces/IPromusAgentNFT.sol";
import {
    Attachment,
    IPromusMarket,
    Job,
    JobList,
    JobState,
    Party,
    Side
} from "../interfaces/IPromusMarket.sol";
import {JobBook} from "./JobBook.sol";

/// @notice Stewards, evidence, rulings and agreed splits.
abstract contract Disputes is JobBook {
    struct InboxKey {
        bytes1 prefix;
        bytes32 x;
    }

    struct Proposal {
        uint64 epoch;
        uint16 share;
    }

    // A transfer wipes a steward's key from its token, while its jobs stay with the seller.
    mapping(uint256 agentId => mapping(uint64 epoch => InboxKey)) private _stewardKeys;
    mapping(uint256 jobId => uint64) private _stewardEpochs;
    mapping(uint256 jobId => mapping(Side => Proposal)) private _proposals;

    /// @inheritdoc IPromusMarket
    function dispute(uint256 jobId, bytes calldata evidence) external {
        Job storage job = _timelyJobIn(jobId, JobState.Done);
        _requireActsFor(job.buyer);

        job.state = JobState.Disputed;
        job.deadline = uint40(block.timestamp) + job.disputeWindow;
        if (_hasSteward(job)) _list(job.steward, JobList.Judging, jobId);
        if (_hasSteward(job) || evidence.length != 0) {
            _attach(jobId, Attachment.BuyerEvidence, evidence);
        }
        _announce(jobId, true);
    }

    /// @inheritdoc IPromusMarket
    function giveEvidence(uint256 jobId, Side side, bytes calldata evidence) external {
        _requireActsFor(_partyOn(_timelyJobIn(jobId, JobState.Disputed), side));
        Attachment kind =
            side == Side.Buyer ? Attachment.BuyerEvidence : Attachment.ProviderEvidence;
        _attach(jobId, kind, evidence);
        _announce(jobId, true);
    }

    /// @inheritdoc IPromusMarket
    function proposeSplit(uint256 jobId, Side side, uint16 share) external {
        Party memory party = _partyOn(_timelyJobIn(jobId, JobState.Disputed), side);
        _requireActsFor(party);
        _requireShare(share);
        emit SplitProposed(jobId, side, share);

        (bool stands, uint16 theirs) =
            proposalOf(jobId, side == Side.Buyer ? Side.Provider : Side.Buyer);
        if (stands && theirs == share) {
            _end(jobId, JobState.Agreed, share);
        } else {
            _proposals[jobId][side] = Proposal(_epochOf(party), share);
            _announce(jobId, true);
        }
    }

    /// @inheritdoc IPromusMarket
    function rule(uint256 jobId, uint16 share) external {
        Job storage job = _timelyJobIn(jobId, JobState.Disputed);
        if (!_hasSteward(job)) revert NoSteward();
        _requireOwns(job.steward);
        _requireShare(share);
        _end(jobId, JobState.Ruled, share);
    }

    /// @inheritdoc IPromusMarket
    function stewardKeyOf(uint256 jobId) external view returns (bytes memory) {
        Job storage job = _existingJob(jobId);
        if (!_hasSteward(job)) return "";
        if (_isCurrent(job.steward)) return AGENTS.agentOf(job.steward.agentId).inboxKey;
        InboxKey storage key = _stewardKeys[job.steward.agentId][_stewardEpochs[jobId]];
        return bytes.concat(key.prefix, key.x);
    }

    /// @inheritdoc IPromusMarket
    function proposalOf(uint256 jobId, Side side) public view returns (bool stands, uint16 share) {
        Job storage job = _existingJob(jobId);
        Proposal storage proposal = _proposals[jobId][side];
        stands = job.state == JobState.Disputed && proposal.epoch == _epochOf(_partyOn(job, side));
        share = stands ? proposal.share : 0;
    }

    function _appoint(uint256 jobId, Party calldata steward) internal {
        Agent memory agent = AGENTS.agentOf(steward.agentId);
        if (agent.tenure != steward.tenure) revert StaleTenure(steward.agentId, agent.tenure);
        if (agent.writer == address(0)) revert Unclaimed(steward.agentId);

        _jobs[jobId].steward = steward;
        _stewardEpochs[jobId] = agent.epoch;
        _stewardKeys[steward.agentId][agent.epoch] =
            InboxKey(agent.inboxKey[0], bytes32(Bytes.slice(agent.inboxKey, 1)));
    }

    /// @dev A past tenure has one last epoch of its own, which no later owner can end.
    function _epochOf(Party memory party) private view returns (uint64) {
        return _isCurrent(party) ? AGENTS.epochOf(party.agentId) : type(uint64).max;
    }

    function _partyOn(Job storage job, Side side) private view returns (Party memory) {
        return side == Side.Buyer ? job.buyer : job.provider;
    }
}
