// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Cause, IPromusAgentNFT, Offer, Setup} from "../interfaces/IPromusAgentNFT.sol";
import {AgentRecords} from "./AgentRecords.sol";

/// @notice Handover in two steps: one party offers a sealed bundle, the other accepts it.
abstract contract Offers is AgentRecords {
    uint256 private constant MAX_HINT_BYTES = 256;

    /// @dev Kept by epoch, so that no transfer or rekey can leave an offer behind.
    mapping(uint256 agentId => mapping(uint64 epoch => Offer)) private _offers;
    uint256 private _offersMade;

    /// @inheritdoc IPromusAgentNFT
    function offer(uint256 agentId, address to, bytes32 bundleDigest, uint64 deadline)
        public
        returns (bytes32 offerId)
    {
        address owner = _requireOwned(agentId);
        Record storage record = _records[agentId];
        if (msg.sender == owner) {
            if (to == address(0) || to == owner) revert InvalidOfferReceiver(to);
            if (to == record.writer) revert ForbiddenToWriter(to);
        } else {
            if (msg.sender != record.lastClaimant) revert NotPartyToOffer(agentId, msg.sender);
            if (to != owner) revert InvalidOfferReceiver(to);
            Offer storage standing = _currentOffer(agentId);
            if (standing.from == owner && hasOpenOffer(agentId)) {
                revert OwnerOfferOpen(standing.id);
            }
        }
        return _openOffer(agentId, msg.sender, to, bundleDigest, deadline);
    }

    /// @inheritdoc IPromusAgentNFT
    function offerWithHint(
        uint256 agentId,
        address to,
        bytes32 bundleDigest,
        uint64 deadline,
        string calldata gatewayHint
    ) external returns (bytes32 offerId) {
        if (bytes(gatewayHint).length > MAX_HINT_BYTES) {
            revert HintTooLong(MAX_HINT_BYTES);
        }
        offerId = offer(agentId, to, bundleDigest, deadline);
        _currentOffer(agentId).gatewayHint = gatewayHint;
    }

    /// @inheritdoc IPromusAgentNFT
    function cancelOffer(uint256 agentId) external {
        Offer storage standing = _currentOffer(agentId);
        if (standing.to == address(0)) revert NoOffer(agentId);
        if (
            msg.sender != standing.from && msg.sender != standing.to
                && msg.sender != _ownerOf(agentId)
        ) revert NotPartyToOffer(agentId, msg.sender);

        emit OfferCancelled(agentId, standing.id);
        delete _offers[agentId][_records[agentId].epoch];
    }

    /// @inheritdoc IPromusAgentNFT
    function accept(uint256 agentId, bytes32 offerId, Setup calldata setup) external payable {
        Offer storage standing = _currentOffer(agentId);
        if (standing.to == address(0)) revert NoOffer(agentId);
        if (msg.sender != standing.to) revert NotPartyToOffer(agentId, msg.sender);
        if (offerId != standing.id) revert StaleOffer(standing.id);
        _requireInTime(standing.deadline);

        emit OfferAccepted(agentId, offerId);
        // Only the present owner can have made an offer to someone else.
        if (msg.sender != _ownerOf(agentId)) _beginTenure(agentId, msg.sender, address(0));
        _install(agentId, setup, Cause.Accept);
    }

    /// @inheritdoc IPromusAgentNFT
    function offerOf(uint256 agentId) external view returns (Offer memory) {
        return _currentOffer(agentId);
    }

    /// @inheritdoc IPromusAgentNFT
    function hasOpenOffer(uint256 agentId) public view returns (bool) {
        Offer storage standing = _currentOffer(agentId);
        return standing.to != address(0) && block.timestamp <= standing.deadline;
    }

    function _openOffer(
        uint256 agentId,
        address from,
        address to,
        bytes32 bundleDigest,
        uint64 deadline
    ) internal returns (bytes32 offerId) {
        if (bundleDigest == 0) revert EmptyDigest();
        _requireInTime(deadline);

        // The count alone could come to name a different offer after a reorg.
        offerId = keccak256(abi.encode(++_offersMade, agentId, from, to, bundleDigest, deadline));
        Offer storage standing = _currentOffer(agentId);
        standing.id = offerId;
        standing.from = from;
        standing.to = to;
        standing.deadline = deadline;
        standing.bundleDigest = bundleDigest;
        delete standing.gatewayHint;
        emit Offered(agentId, from, to, offerId, bundleDigest, deadline);
    }

    function _requireInTime(uint64 deadline) internal view {
        if (block.timestamp > deadline) revert DeadlinePassed(deadline);
    }

    function _currentOffer(uint256 agentId) private view returns (Offer storage) {
        return _offers[agentId][_existingRecord(agentId).epoch];
    }
}
