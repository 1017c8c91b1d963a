// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

import {AgentAware} from "./AgentAware.sol";
import {PromusVault} from "./PromusVault.sol";
import {IReputationRegistry} from "./interfaces/IERC8004.sol";
import {Attestation, Commitment, CommitmentState, IPulse} from "./interfaces/IPulse.sol";
import {HandoverSignatures} from "./libraries/HandoverSignatures.sol";
import {TypedData} from "./libraries/TypedData.sol";
import {Outcomes} from "./pulse/Outcomes.sol";

/// @title An agent commits to an action before it acts, and is scored on keeping its word
/// @dev No proxy or admin. It holds no funds: a penalty is a number.
contract Pulse is Outcomes, AgentAware {
    /// @notice So that an agent cannot commit and reveal in one breath.
    uint256 public constant MIN_DELAY = 10 seconds;
    /// @notice Bounds the delay and the duration, so that a penalty cannot be put off for ever.
    uint256 public constant MAX_PERIOD = 30 days;

    bytes32 private constant ATTESTATION_TYPE = keccak256(
        "Attestation(uint256 agentId,bytes32 intentHash,bytes32 reasoningDigest,uint32 delay,"
        "uint32 duration,address attester,address venue,uint64 sequence,uint64 deadline)"
    );

    /// @inheritdoc IPulse
    uint64 public lastId;
    /// @inheritdoc IPulse
    mapping(uint256 agentId => mapping(bytes32 intentHash => uint256 id)) public idOf;
    /// @inheritdoc IPulse
    mapping(uint256 agentId => mapping(address attester => mapping(address venue => uint256)))
        public executionsOf;
    mapping(uint256 agentId => uint64[] ids) private _inOrderOfMaking;

    constructor(PromusVault listingVault, IReputationRegistry reputationRegistry)
        Outcomes(listingVault, reputationRegistry)
    {}

    /// @inheritdoc IPulse
    function commit(Attestation calldata terms, bytes calldata signature)
        external
        returns (uint256 id)
    {
        _requireSpeaker(terms.agentId);
        _requireSound(terms);
        if (!HandoverSignatures.signedBy(digestOf(terms), terms.attester, signature)) {
            revert InvalidAttestation(terms.attester);
        }

        id = ++lastId;
        uint40 opensAt = uint40(block.timestamp) + terms.delay;
        _commitments[id] = Commitment({
            id: lastId,
            agentId: uint64(terms.agentId),
            committedAt: uint40(block.timestamp),
            opensAt: opensAt,
            closesAt: opensAt + terms.duration,
            state: CommitmentState.Pending,
            attester: terms.attester,
            executed: false,
            venue: terms.venue,
            intentHash: terms.intentHash,
            reasoningDigest: terms.reasoningDigest
        });
        idOf[terms.agentId][terms.intentHash] = id;
        _inOrderOfMaking[terms.agentId].push(lastId);
        ++_tallies[terms.agentId][terms.attester].pending;
        ++_tallies[terms.agentId][ANY_ATTESTER].pending;
        _logCommitted(_commitments[id]);
    }

    /// @inheritdoc IPulse
    function reveal(uint256 id, bytes32 nonce, bytes calldata action)
        external
        returns (CommitmentState state)
    {
        Commitment storage commitment = _pending(id);
        _requireOpen(commitment);
        if (_matches(commitment, nonce, action)) {
            _settle(commitment, CommitmentState.Revealed, nonce, action);
        } else {
            _violate(commitment, nonce, action, msg.sender);
        }
        return commitment.state;
    }

    /// @inheritdoc IPulse
    function execute(uint256 id, bytes32 nonce, bytes calldata action) external {
        requireExecutable(id);
        Commitment storage commitment = _commitments[id];
        _requireVenue(commitment);
        if (!_matches(commitment, nonce, action)) revert WrongIntent(id);

        commitment.executed = true;
        ++executionsOf[commitment.agentId][commitment.attester][msg.sender];
        ++executionsOf[commitment.agentId][ANY_ATTESTER][msg.sender];
        emit Executed(id, commitment.agentId, msg.sender);
        if (commitment.state == CommitmentState.Pending) {
            _settle(commitment, CommitmentState.Revealed, nonce, action);
        }
    }

    /// @inheritdoc IPulse
    function recordDrift(uint256 id, bytes32 nonce, bytes calldata action, address actor) external {
        Commitment storage commitment = _pending(id);
        _requireOpen(commitment);
        _requireVenue(commitment);
        if (_matches(commitment, nonce, action)) revert NoDrift(id);
        _violate(commitment, nonce, action, actor);
    }

    /// @inheritdoc IPulse
    function expire(uint256 id) external {
        Commitment storage commitment = _pending(id);
        if (!_isOverdue(commitment)) revert NotOverdue(commitment.closesAt);
        _settle(commitment, CommitmentState.Expired, 0, "");
    }

    /// @inheritdoc IPulse
    function expireMany(uint256[] calldata ids) external returns (uint256 expired) {
        for (uint256 i = 0; i < ids.length; ++i) {
            Commitment storage commitment = _commitments[ids[i]];
            if (commitment.state != CommitmentState.Pending || !_isOverdue(commitment)) continue;
            _settle(commitment, CommitmentState.Expired, 0, "");
            ++expired;
        }
    }

    /// @inheritdoc IPulse
    function requireExecutable(uint256 id) public view {
        Commitment storage commitment = _existing(id);
        if (commitment.state > CommitmentState.Revealed) revert NotPending(commitment.state);
        if (commitment.executed) revert AlreadyExecuted(id);
        _requireOpen(commitment);
    }

    /// @inheritdoc IPulse
    function commitmentOf(uint256 id) external view returns (Commitment memory) {
        return _existing(id);
    }

    /// @inheritdoc IPulse
    function countOf(uint256 agentId) public view returns (uint256) {
        return _inOrderOfMaking[agentId].length;
    }

    /// @inheritdoc IPulse
    function commitmentsOf(uint256 agentId, uint256 start, uint256 end)
        external
        view
        returns (Commitment[] memory page)
    {
        page = new Commitment[](Math.saturatingSub(Math.min(end, countOf(agentId)), start));
        for (uint256 i = 0; i < page.length; ++i) {
            page[i] = _commitments[_inOrderOfMaking[agentId][start + i]];
        }
    }

    /// @inheritdoc IPulse
    function pendingBetween(uint256 start, uint256 end)
        external
        view
        returns (Commitment[] memory pending)
    {
        end = Math.min(end, lastId + 1);
        uint256 count = 0;
        for (uint256 id = start; id < end; ++id) {
            if (_commitments[id].state == CommitmentState.Pending) ++count;
        }
        pending = new Commitment[](count);
        count = 0;
        for (uint256 id = start; count < pending.length; ++id) {
            if (_commitments[id].state != CommitmentState.Pending) continue;
            pending[count++] = _commitments[id];
        }
    }

    /// @inheritdoc IPulse
    function digestOf(Attestation calldata terms) public view returns (bytes32) {
        return TypedData.digest("Pulse", keccak256(abi.encode(ATTESTATION_TYPE, terms)));
    }

    /// @inheritdoc IPulse
    function intentHashOf(uint256 agentId, bytes32 nonce, bytes calldata action)
        public
        pure
        returns (bytes32)
    {
        return keccak256(abi.encode(agentId, nonce, action));
    }

    function _violate(
        Commitment storage commitment,
        bytes32 nonce,
        bytes calldata action,
        address actor
    ) private {
        if (!AGENTS.speaksFor(commitment.agentId, actor)) {
            revert WrongIntent(commitment.id);
        }
        _settle(commitment, CommitmentState.Violated, nonce, action);
    }

    function _logCommitted(Commitment storage made) private {
        emit Committed(
            made.id,
            made.agentId,
            made.attester,
            made.intentHash,
            made.reasoningDigest,
            made.opensAt,
            made.closesAt,
            made.venue
        );
    }

    function _requireSound(Attestation calldata terms) private view {
        if (terms.intentHash == 0 || terms.reasoningDigest == 0) revert EmptyDigest();
        uint256 earlier = idOf[terms.agentId][terms.intentHash];
        if (earlier != 0) revert AlreadyCommitted(earlier);
        uint256 sequence = countOf(terms.agentId);
        if (terms.sequence != sequence) revert StaleSequence(sequence);
        if (block.timestamp > terms.deadline) revert AttestationExpired(terms.deadline);
        if (
            terms.delay < MIN_DELAY || terms.delay > MAX_PERIOD || terms.duration == 0
                || terms.duration > MAX_PERIOD
        ) revert InvalidWindow(MIN_DELAY, MAX_PERIOD);
    }

    function _requireOpen(Commitment storage commitment) private view {
        if (block.timestamp < commitment.opensAt) revert TooEarly(commitment.opensAt);
        if (_isOverdue(commitment)) revert TooLate(commitment.closesAt);
    }

    function _requireVenue(Commitment storage commitment) private view {
        if (msg.sender != commitment.venue) revert WrongVenue(commitment.venue);
    }

    function _isOverdue(Commitment storage commitment) private view returns (bool) {
        return block.timestamp > commitment.closesAt;
    }

    function _matches(Commitment storage commitment, bytes32 nonce, bytes calldata action)
        private
        view
        returns (bool)
    {
        return intentHashOf(commitment.agentId, nonce, action) == commitment.intentHash;
    }

    function _pending(uint256 id) private view returns (Commitment storage commitment) {
        commitment = _existing(id);
        if (commitment.state != CommitmentState.Pending) revert NotPending(commitment.state);
    }

    function _existing(uint256 id) private view returns (Commitment storage commitment) {
        commitment = _commitments[id];
        if (commitment.state == CommitmentState.None) revert UnknownCommitment(id);
    }
}
