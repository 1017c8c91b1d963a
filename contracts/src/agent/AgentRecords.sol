// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Agent, Cause, IPromusAgentNFT, Setup} from "../interfaces/IPromusAgentNFT.sol";
import {ChainHeight} from "../libraries/ChainHeight.sol";
import {WriterBarrier} from "./WriterBarrier.sol";

/// @notice Each token's slots, keys and counters, and what a transfer does to them.
abstract contract AgentRecords is WriterBarrier {
    struct Record {
        // One word, so that a sync writes nothing but this and the heads.
        address writer;
        uint48 version;
        uint48 changedAtBlock;

        address lastClaimant;
        uint40 epoch;
        uint40 tenure;
        bytes1 inboxKeyPrefix;

        bytes32 inboxKeyX;
        bytes32 keystore;
        bytes32 agentHead;
        bytes32 userHead;
        bytes32 activeHost;
    }

    mapping(uint256 agentId => Record) internal _records;
    mapping(uint256 agentId => mapping(uint64 tenure => address)) private _pastOwners;

    /// @inheritdoc IPromusAgentNFT
    function advanceHeads(
        uint256 agentId,
        bytes32 expectedAgent,
        bytes32 expectedUser,
        bytes32 nextAgent,
        bytes32 nextUser
    ) external {
        Record storage record = _writableRecord(agentId);
        if (record.agentHead != expectedAgent || record.userHead != expectedUser) {
            revert StaleHeads(record.agentHead, record.userHead);
        }
        if (nextAgent == expectedAgent && nextUser == expectedUser) revert HeadsUnchanged();
        if (nextAgent == 0 && expectedAgent != 0) revert EmptyDigest();
        if (nextUser == 0 && expectedUser != 0) revert EmptyDigest();

        record.agentHead = nextAgent;
        record.userHead = nextUser;
        _logChange(agentId, Cause.Advance);
    }

    /// @inheritdoc IPromusAgentNFT
    function setActiveHost(uint256 agentId, bytes32 activeHost) external {
        _writableRecord(agentId).activeHost = activeHost;
        emit ActiveHostSet(agentId, activeHost);
    }

    /// @inheritdoc IPromusAgentNFT
    function setKeystore(uint256 agentId, bytes32 expected, bytes32 next) external {
        _requireCallerOwns(agentId);
        Record storage record = _records[agentId];
        if (record.writer == address(0)) revert Unclaimed(agentId);
        if (record.keystore != expected) revert StaleKeystore(record.keystore);
        if (next == 0) revert EmptyDigest();

        record.keystore = next;
        emit KeystoreSet(agentId, next);
    }

    /// @inheritdoc IPromusAgentNFT
    function rekey(uint256 agentId, Setup calldata setup) external payable {
        _requireCallerOwns(agentId);
        _install(agentId, setup, Cause.Rekey);
    }

    /// @inheritdoc IPromusAgentNFT
    function agentOf(uint256 agentId) external view returns (Agent memory agent) {
        Record storage record = _records[agentId];
        agent.owner = _requireOwned(agentId);
        agent.keystore = record.keystore;
        agent.agentHead = record.agentHead;
        agent.userHead = record.userHead;
        agent.writer = record.writer;
        if (record.inboxKeyPrefix != 0) {
            agent.inboxKey = bytes.concat(record.inboxKeyPrefix, record.inboxKeyX);
        }
        agent.activeHost = record.activeHost;
        agent.epoch = record.epoch;
        agent.tenure = record.tenure;
        agent.version = record.version;
        agent.changedAtBlock = record.changedAtBlock;
        agent.lastClaimant = record.lastClaimant;
    }

    /// @inheritdoc IPromusAgentNFT
    function writerOf(uint256 agentId) external view returns (address) {
        return _existingRecord(agentId).writer;
    }

    /// @inheritdoc IPromusAgentNFT
    function epochOf(uint256 agentId) external view returns (uint64) {
        return _existingRecord(agentId).epoch;
    }

    /// @inheritdoc IPromusAgentNFT
    function tenureOf(uint256 agentId) external view returns (uint64) {
        return _existingRecord(agentId).tenure;
    }

    /// @inheritdoc IPromusAgentNFT
    function ownerOfTenure(uint256 agentId, uint64 tenure) external view returns (address) {
        address owner = _requireOwned(agentId);
        uint64 current = _records[agentId].tenure;
        if (tenure == 0 || tenure > current) revert UnknownTenure(agentId, current);
        return tenure == current ? owner : _pastOwners[agentId][tenure];
    }

    /// @inheritdoc IPromusAgentNFT
    function speaksFor(uint256 agentId, address account) public view returns (bool) {
        return account != address(0)
            && (account == _records[agentId].writer || account == _ownerOf(agentId));
    }

    /// @dev Every ERC-721 transfer ends here.
    function _update(address to, uint256 agentId, address auth)
        internal
        override
        returns (address from)
    {
        from = _beginTenure(agentId, to, auth);
        _beginEpoch(agentId, Cause.Transfer);
    }

    /// @dev Follow with `_beginEpoch` or `_install`. No token is ever burnt, so ids never repeat.
    function _create(address owner) internal returns (uint256 agentId) {
        agentId = totalSupply() + 1;
        _beginTenure(agentId, owner, address(0));
    }

    /// @dev Moves the token and leaves it unclaimed. Follow with `_beginEpoch` or `_install`.
    /// @param auth Whose ERC-721 authority to check; zero when the caller has checked another.
    function _beginTenure(uint256 agentId, address to, address auth)
        internal
        returns (address from)
    {
        from = super._update(to, agentId, auth);
        Record storage record = _records[agentId];
        if (from != address(0)) _pastOwners[agentId][record.tenure] = from;
        record.tenure += 1;

        // An owner who never claimed the token, such as an escrow, has no memory to offer.
        if (record.writer == address(0)) return from;
        // The writer's key is in the keystore that is about to be cleared.
        if (to == record.writer) revert ForbiddenToWriter(to);
        record.lastClaimant = from;
        delete record.writer;
        delete record.inboxKeyPrefix;
        delete record.inboxKeyX;
        delete record.keystore;
        delete record.userHead;
        delete record.activeHost;
    }

    /// @dev For the caller, who must own the token. It calls out to the writer, so do it last.
    function _install(uint256 agentId, Setup calldata setup, Cause cause) internal {
        address writer = setup.writer;
        bytes calldata inboxKey = setup.inboxKey;
        if (setup.keystore == 0) revert EmptyDigest();
        if (writer == address(0) || writer == msg.sender) revert InvalidWriter(writer);
        if (inboxKey.length != 33 || (inboxKey[0] != 0x02 && inboxKey[0] != 0x03)) {
            revert InvalidInboxKey();
        }

        _bar(writer, msg.sender, agentId);
        Record storage record = _records[agentId];
        delete record.lastClaimant;
        record.writer = writer;
        record.inboxKeyPrefix = inboxKey[0];
        record.inboxKeyX = bytes32(inboxKey[1:]);
        record.keystore = setup.keystore;
        record.agentHead = setup.agentHead;
        record.userHead = setup.userHead;
        record.activeHost = setup.activeHost;
        _beginEpoch(agentId, cause);
        emit KeysInstalled(agentId, writer, record.epoch, inboxKey);
        emit ActiveHostSet(agentId, setup.activeHost);

        if (msg.value != 0) {
            (bool funded,) = writer.call{value: msg.value}("");
            if (!funded) revert FundingFailed(writer);
        }
    }

    function _beginEpoch(uint256 agentId, Cause cause) internal {
        _records[agentId].epoch += 1;
        _logChange(agentId, cause);
    }

    function _requireCallerOwns(uint256 agentId) internal view {
        if (msg.sender != _requireOwned(agentId)) revert NotOwner(agentId, msg.sender);
    }

    function _existingRecord(uint256 agentId) internal view returns (Record storage) {
        _requireOwned(agentId);
        return _records[agentId];
    }

    function _logChange(uint256 agentId, Cause cause) private {
        Record storage record = _records[agentId];
        uint48 previousBlock = record.changedAtBlock;
        record.changedAtBlock = ChainHeight.current();
        record.version += 1;
        emit HeadsChanged(
            agentId,
            record.version,
            record.epoch,
            record.tenure,
            record.keystore,
            record.agentHead,
            record.userHead,
            previousBlock,
            cause
        );
    }

    function _writableRecord(uint256 agentId) private view returns (Record storage record) {
        record = _records[agentId];
        if (msg.sender == record.writer) return record;
        if (msg.sender != _requireOwned(agentId)) revert NotWriter(agentId, msg.sender);
        if (record.writer == address(0)) revert Unclaimed(agentId);
    }
}
