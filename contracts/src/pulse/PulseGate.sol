// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";

import {IPulse, Tally} from "../interfaces/IPulse.sol";
import {IPulseGate} from "../interfaces/IPulseGate.sol";

/// @notice What an agent needs, added up over `attesters`.
/// @param minCount Of commitments that have ended; at least 1, so that a new agent never passes.
/// @param minExecuted Of commitments executed at `venue`.
/// @param attesters 1 to 16 different ones. Address zero, alone, trusts all: self-attestation too.
struct GatePolicy {
    int256 minScore;
    uint256 minCount;
    uint256 minExecuted;
    address venue;
    address[] attesters;
}

struct Verdict {
    bool passed;
    int256 score;
    uint256 count;
    uint256 executed;
}

/// @title Lets through agents with a good enough record in Pulse
/// @dev It reads Pulse's counters, so its cost does not grow with an agent's history.
contract PulseGate is IPulseGate, Ownable {
    event PolicySet(GatePolicy policy);
    event Checked(uint256 indexed agentId, address indexed caller, Verdict verdict);

    /// @notice Name 1 to `limit` different attesters, or address zero alone.
    error InvalidAttesters(uint256 limit);
    /// @notice The minimum count is at least 1.
    error InvalidMinCount();
    /// @notice A minimum of executions needs the venue whose word is taken for them.
    error VenueRequired();

    uint256 private constant MAX_ATTESTERS = 16;

    IPulse public immutable pulse;
    GatePolicy private _policy;

    /// @param deployer Who may change the policy. Under CREATE2 the sender is only a proxy.
    constructor(IPulse commitments, address deployer, GatePolicy memory first) Ownable(deployer) {
        pulse = commitments;
        _setPolicy(first);
    }

    function setPolicy(GatePolicy calldata next) external onlyOwner {
        _setPolicy(next);
    }

    /// @inheritdoc IPulseGate
    function assertGate(uint256 agentId) external view {
        Verdict memory verdict = check(agentId);
        if (!verdict.passed) {
            revert GateClosed(agentId, verdict.score, verdict.count, verdict.executed);
        }
    }

    /// @notice Logs the verdict. It does not revert on a refusal, which would erase the log.
    function checkAndLog(uint256 agentId) external returns (bool passed) {
        Verdict memory verdict = check(agentId);
        emit Checked(agentId, msg.sender, verdict);
        return verdict.passed;
    }

    function check(uint256 agentId) public view returns (Verdict memory verdict) {
        GatePolicy memory rules = _policy;
        for (uint256 i = 0; i < rules.attesters.length; ++i) {
            address attester = rules.attesters[i];
            Tally memory tally = pulse.tallyOf(agentId, attester);
            verdict.score += pulse.scoreOf(agentId, attester);
            verdict.count += tally.kept + tally.violated + tally.expired;
            verdict.executed += pulse.executionsOf(agentId, attester, rules.venue);
        }
        verdict.passed = verdict.score >= rules.minScore && verdict.count >= rules.minCount
            && verdict.executed >= rules.minExecuted;
    }

    function policy() external view returns (GatePolicy memory) {
        return _policy;
    }

    function _setPolicy(GatePolicy memory next) private {
        if (next.minCount == 0) revert InvalidMinCount();
        if (next.minExecuted != 0 && next.venue == address(0)) revert VenueRequired();
        if (!_countEachOutcomeOnce(next.attesters)) revert InvalidAttesters(MAX_ATTESTERS);
        _policy = next;
        emit PolicySet(next);
    }

    function _countEachOutcomeOnce(address[] memory attesters) private pure returns (bool) {
        if (attesters.length == 0 || attesters.length > MAX_ATTESTERS) return false;
        for (uint256 i = 0; i < attesters.length; ++i) {
            if (attesters[i] == address(0) && attesters.length > 1) return false;
            for (uint256 j = 0; j < i; ++j) {
                if (attesters[j] == attesters[i]) return false;
            }
        }
        return true;
    }
}
