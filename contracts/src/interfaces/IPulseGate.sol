// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @notice All that a consumer of Pulse's reputation needs.
interface IPulseGate {
    /// @notice The agent has this record under the trusted attesters, and it is not enough.
    error GateClosed(uint256 agentId, int256 score, uint256 count, uint256 executed);

    /// @notice Reverts unless the agent's record is good enough.
    /// @dev It says nothing of the caller. Check `speaksFor` too, or anyone can name a good agent.
    function assertGate(uint256 agentId) external view;
}
