// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {
    ERC721Enumerable
} from "@openzeppelin/contracts/token/ERC721/extensions/ERC721Enumerable.sol";

import {IPromusAgentNFT} from "../interfaces/IPromusAgentNFT.sol";

/// @notice Keeps ERC-721 approvals away from agents' wallets, whose keys sit on exposed hosts.
/// @dev The bar covers all of an owner's tokens and is never lifted: a writer is often replaced
/// because its key was stolen, which is the worst moment for an old approval to come back.
abstract contract WriterBarrier is IPromusAgentNFT, ERC721Enumerable {
    mapping(address owner => mapping(address account => bool)) internal _barred;

    function _bar(address writer, address owner, uint256 agentId) internal {
        // Revoked aloud, for indexers that follow approvals by their events.
        if (_getApproved(agentId) == writer) _approve(address(0), agentId, address(0));
        if (isApprovedForAll(owner, writer)) _setApprovalForAll(owner, writer, false);
        _barred[owner][writer] = true;
    }

    function _approve(address to, uint256 agentId, address auth, bool emitEvent) internal override {
        if (to != address(0)) _requireNotBarred(_ownerOf(agentId), to);
        super._approve(to, agentId, auth, emitEvent);
    }

    function _setApprovalForAll(address owner, address operator, bool approved) internal override {
        if (approved) _requireNotBarred(owner, operator);
        super._setApprovalForAll(owner, operator, approved);
    }

    /// @dev Voids earlier approvals on the owner's other tokens, which `_bar` cannot list.
    function _getApproved(uint256 agentId) internal view override returns (address) {
        address approved = super._getApproved(agentId);
        if (approved == address(0) || _barred[_ownerOf(agentId)][approved]) return address(0);
        return approved;
    }

    function _requireNotBarred(address owner, address account) internal view {
        if (_barred[owner][account]) revert ForbiddenToWriter(account);
    }
}
