// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {AgentAware} from "../AgentAware.sol";
import {IPromusMarket, Party} from "../interfaces/IPromusMarket.sol";

/// @notice Who may act for a tenure of an agent.
abstract contract Parties is IPromusMarket, AgentAware {
    function _requireActsFor(Party memory party) internal view {
        if (_isCurrent(party)) {
            _requireSpeaker(party.agentId);
        } else if (msg.sender != AGENTS.ownerOfTenure(party.agentId, party.tenure)) {
            revert NotSpeaker(party.agentId, msg.sender);
        }
    }

    function _requireOwns(Party memory party) internal view {
        if (msg.sender != AGENTS.ownerOfTenure(party.agentId, party.tenure)) {
            revert NotOwner(party.agentId, msg.sender);
        }
    }

    function _isCurrent(Party memory party) internal view returns (bool) {
        return party.tenure == AGENTS.tenureOf(party.agentId);
    }

    function _currentParty(uint64 agentId) internal view returns (Party memory) {
        return Party(agentId, AGENTS.tenureOf(agentId));
    }

    function _key(Party memory party) internal pure returns (uint256) {
        return uint256(party.agentId) << 64 | party.tenure;
    }
}
