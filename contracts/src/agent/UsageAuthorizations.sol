// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {EnumerableSet} from "@openzeppelin/contracts/utils/structs/EnumerableSet.sol";

import {IERC7857} from "../interfaces/IERC7857.sol";
import {AgentRecords} from "./AgentRecords.sol";

/// @notice ERC-7857's list of an agent's users. It is for hosts to read, and grants nothing here.
abstract contract UsageAuthorizations is IERC7857, AgentRecords {
    using EnumerableSet for EnumerableSet.AddressSet;

    /// @dev Kept by tenure, so that a transfer empties a list of any length at no cost.
    mapping(uint256 agentId => mapping(uint64 tenure => EnumerableSet.AddressSet)) private _users;

    /// @notice The zero address cannot be a user.
    error InvalidUser();

    /// @notice Lists `user` until the next transfer. Owner only.
    function authorizeUsage(uint256 agentId, address user) external {
        _requireCallerOwns(agentId);
        if (user == address(0)) revert InvalidUser();
        if (_currentUsers(agentId).add(user)) emit Authorization(msg.sender, user, agentId);
    }

    /// @notice Takes `user` off the list. Owner only.
    function revokeAuthorization(uint256 agentId, address user) external {
        _requireCallerOwns(agentId);
        if (_currentUsers(agentId).remove(user)) {
            emit AuthorizationRevoked(msg.sender, user, agentId);
        }
    }

    /// @notice The users whom the present owner has listed, in no fixed order.
    function authorizedUsersOf(uint256 agentId) external view returns (address[] memory) {
        return _currentUsers(agentId).values();
    }

    function _currentUsers(uint256 agentId)
        private
        view
        returns (EnumerableSet.AddressSet storage)
    {
        return _users[agentId][_existingRecord(agentId).tenure];
    }
}
