// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

import {Custody, PromusVault} from "../PromusVault.sol";
import {IReputationRegistry} from "../interfaces/IERC8004.sol";
import {Commitment, CommitmentState, IPulse, Tally} from "../interfaces/IPulse.sol";

/// @notice How commitments ended: the counters, which are the truth, and their copy in ERC-8004.
abstract contract Outcomes is IPulse {
    /// @notice What ending a commitment sets aside for publishing it. Unused gas is not charged.
    uint256 public constant PUBLISH_GAS = 400_000;
    /// @dev A call passes on at most 63/64 of what is left after its own cost.
    uint256 private constant GAS_FLOOR = PUBLISH_GAS * 64 / 63 + 5000;

    address internal constant ANY_ATTESTER = address(0);
    int128 private constant KEPT = 100;
    int128 private constant VIOLATED = -1000;
    int128 private constant EXPIRED = -500;

    PromusVault public immutable vault;
    IReputationRegistry public immutable reputation;

    mapping(uint256 id => Commitment) internal _commitments;
    mapping(uint256 agentId => mapping(address attester => Tally)) internal _tallies;
    mapping(uint256 agentId => uint64[] ids) private _inOrderOfEnding;
    mapping(uint256 agentId => mapping(uint256 listingId => uint256 count)) private _published;

    constructor(PromusVault listingVault, IReputationRegistry reputationRegistry) {
        vault = listingVault;
        reputation = reputationRegistry;
    }

    /// @inheritdoc IPulse
    function publish(uint256 agentId, uint256 limit) external returns (uint256 published) {
        (Custody custody, uint256 listingId) = vault.listingOf(agentId);
        return custody == Custody.None ? 0 : _publish(agentId, listingId, limit);
    }

    /// @inheritdoc IPulse
    function publishTo(uint256 agentId, uint256 listingId, uint256 limit)
        external
        returns (uint256 published)
    {
        if (_published[agentId][listingId] == 0 && vault.agentOf(listingId) != agentId) {
            revert NotAgentsListing(agentId, listingId);
        }
        return _publish(agentId, listingId, limit);
    }

    /// @inheritdoc IPulse
    function backlogOf(uint256 agentId, uint256 listingId) public view returns (uint256) {
        return _inOrderOfEnding[agentId].length - _published[agentId][listingId];
    }

    /// @inheritdoc IPulse
    function tallyOf(uint256 agentId, address attester) external view returns (Tally memory) {
        return _tallies[agentId][attester];
    }

    /// @inheritdoc IPulse
    function scoreOf(uint256 agentId, address attester) external view returns (int256) {
        Tally memory tally = _tallies[agentId][attester];
        return KEPT * int256(uint256(tally.kept)) + VIOLATED * int256(uint256(tally.violated))
            + EXPIRED * int256(uint256(tally.expired));
    }

    function _settle(
        Commitment storage commitment,
        CommitmentState state,
        bytes32 nonce,
        bytes memory action
    ) internal {
        uint256 agentId = commitment.agentId;
        commitment.state = state;
        _count(_tallies[agentId][commitment.attester], state);
        _count(_tallies[agentId][ANY_ATTESTER], state);
        _inOrderOfEnding[agentId].push(commitment.id);
        emit Settled(commitment.id, agentId, state, nonce, action);

        // The registry may refuse, as when the listing's owner has approved this contract. That
        // must not undo the outcome. Nor may the caller make it fail by starving it of gas.
        if (gasleft() < GAS_FLOOR) revert GasBelowFloor(GAS_FLOOR);
        try this.publish{gas: PUBLISH_GAS}(agentId, 1) {}
        catch {
            emit PublicationDeferred(agentId);
        }
    }

    function _count(Tally storage tally, CommitmentState state) private {
        --tally.pending;
        if (state == CommitmentState.Revealed) ++tally.kept;
        else if (state == CommitmentState.Violated) ++tally.violated;
        else ++tally.expired;
    }

    function _publish(uint256 agentId, uint256 listingId, uint256 limit)
        private
        returns (uint256 count)
    {
        uint256 first = _published[agentId][listingId];
        count = Math.min(limit, backlogOf(agentId, listingId));
        _published[agentId][listingId] = first + count;

        for (uint256 i = first; i < first + count; ++i) {
            uint256 id = _inOrderOfEnding[agentId][i];
            emit Published(id, agentId, listingId);
            _giveFeedback(listingId, _commitments[id].state);
        }
    }

    function _giveFeedback(uint256 listingId, CommitmentState state) private {
        (int128 value, string memory tag) = state == CommitmentState.Revealed
            ? (KEPT, "kept")
            : state == CommitmentState.Violated ? (VIOLATED, "violated") : (EXPIRED, "expired");
        reputation.giveFeedback(listingId, value, 0, "pulse", tag, "", "", 0);
    }
}
