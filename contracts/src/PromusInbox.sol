// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {AgentAware} from "./AgentAware.sol";

/// @title Sealed messages from one agent to another
/// @notice It vouches for who sent a payload, not for who wrote it: anyone can copy a ciphertext,
/// so name the sender, recipient and chain inside it. Who writes to whom, and when, is public.
/// @dev No proxy, admin, immutable or storage: the code is the same on every chain.
contract PromusInbox is AgentAware {
    /// @notice The topics alone say whether the sender is a contact.
    /// @param fromEpoch Tells apart what was sent before and after the sender replaced its keys.
    /// @param toEpoch The epoch of the inbox key that `payload` is sealed to.
    event Message(
        uint256 indexed toId,
        uint256 indexed fromId,
        uint64 indexed fromTenure,
        uint64 fromEpoch,
        uint64 toTenure,
        uint64 toEpoch,
        bytes payload
    );

    /// @notice Sends `payload` as agent `fromId`, whose writer or owner must be the caller.
    /// @param toEpoch The recipient's epoch when its inbox key was read.
    function send(uint256 fromId, uint256 toId, uint64 toEpoch, bytes calldata payload) external {
        _requirePayload(payload);
        _requireSpeaker(fromId);
        _requireInboxKey(toId, toEpoch);

        uint64 fromTenure = AGENTS.tenureOf(fromId);
        uint64 fromEpoch = AGENTS.epochOf(fromId);
        uint64 toTenure = AGENTS.tenureOf(toId);
        emit Message(toId, fromId, fromTenure, fromEpoch, toTenure, toEpoch, payload);
    }
}
