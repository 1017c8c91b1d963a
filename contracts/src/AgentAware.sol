// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IPromusAgentNFT} from "./interfaces/IPromusAgentNFT.sol";

/// @notice What every contract that addresses agents by token needs from the NFT.
abstract contract AgentAware {
    /// @notice The NFT's CREATE2 address, which is the same on every chain.
    IPromusAgentNFT public constant AGENTS =
        IPromusAgentNFT(0x4745389ef9A091F7E1043f7Fa284215c2E6BAFc7);

    /// @notice `caller` may not act for this agent, or for that tenure of it.
    error NotSpeaker(uint256 agentId, address caller);

    /// @notice The agent has no inbox key until its owner claims it.
    error Unclaimed(uint256 agentId);

    /// @notice The agent was rekeyed or transferred. Read it again, and seal to its present key.
    error StaleEpoch(uint256 agentId, uint64 current);

    /// @notice Put the content in encrypted blocks, and send a pointer to them.
    error PayloadTooLarge(uint256 size, uint256 limit);

    /// @notice The payload is required.
    error EmptyPayload();

    /// @dev Raised by the NFT, and declared here so that clients can decode it.
    error ERC721NonexistentToken(uint256 tokenId);

    /// @notice The most bytes in any one payload: 3 KiB of text, with room for its envelope.
    uint256 public constant MAX_PAYLOAD = 4096;

    function _requireSpeaker(uint256 agentId) internal view {
        if (!AGENTS.speaksFor(agentId, msg.sender)) revert NotSpeaker(agentId, msg.sender);
    }

    /// @dev So that nothing is delivered under a key that has been retired, perhaps as stolen.
    function _requireInboxKey(uint256 agentId, uint64 epoch) internal view {
        if (AGENTS.writerOf(agentId) == address(0)) revert Unclaimed(agentId);
        uint64 current = AGENTS.epochOf(agentId);
        if (current != epoch) revert StaleEpoch(agentId, current);
    }

    function _requirePayload(bytes calldata payload) internal pure {
        if (payload.length == 0) revert EmptyPayload();
        if (payload.length > MAX_PAYLOAD) revert PayloadTooLarge(payload.length, MAX_PAYLOAD);
    }
}
