// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC721} from "@openzeppelin/contracts/token/ERC721/IERC721.sol";

/// @notice The part of the ERC-8004 Identity Registry that Promus's contracts call.
/// @dev The ERC calls a token an agent. Here it is a listing, and an agent is a Promus token.
interface IIdentityRegistry is IERC721 {
    function register(string memory uri) external returns (uint256 listingId);
    function setAgentURI(uint256 listingId, string memory uri) external;
    function setMetadata(uint256 listingId, string memory key, bytes memory value) external;
    function setAgentWallet(uint256 listingId, address wallet, uint256 deadline, bytes memory sig)
        external;
    function unsetAgentWallet(uint256 listingId) external;
    function getAgentWallet(uint256 listingId) external view returns (address);
    function isAuthorizedOrOwner(address spender, uint256 listingId) external view returns (bool);
}

/// @notice The part of the ERC-8004 Reputation Registry that Promus's contracts call.
interface IReputationRegistry {
    function giveFeedback(
        uint256 listingId,
        int128 value,
        uint8 decimals,
        string memory tag1,
        string memory tag2,
        string memory endpoint,
        string memory uri,
        bytes32 hash
    ) external;
}
