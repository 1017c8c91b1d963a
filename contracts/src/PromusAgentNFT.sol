// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {ERC721} from "@openzeppelin/contracts/token/ERC721/ERC721.sol";
import {IERC721} from "@openzeppelin/contracts/token/ERC721/IERC721.sol";
import {IERC721Metadata} from "@openzeppelin/contracts/token/ERC721/extensions/IERC721Metadata.sol";
import {Base64} from "@openzeppelin/contracts/utils/Base64.sol";
import {Strings} from "@openzeppelin/contracts/utils/Strings.sol";

import {SignedHandover} from "./agent/SignedHandover.sol";
import {UsageAuthorizations} from "./agent/UsageAuthorizations.sol";
import {
    IERC7857,
    IERC7857DataVerifier,
    IERC7857Metadata,
    IntelligentData
} from "./interfaces/IERC7857.sol";
import {Cause, IPromusAgentNFT, Setup} from "./interfaces/IPromusAgentNFT.sol";

/// @title An AI agent's identity, and the anchor of its encrypted memory
/// @notice An ERC-721 with the ERC-7857 interface, but with no TEE or ZK oracle. Every transfer
/// clears the agent's keys: the new owner gets its memory only by accepting an offer.
/// @dev No proxy, admin, immutable or initial storage: the code is the same on every chain. Any
/// change to the bytecode moves the CREATE2 address, which is part of every agent's reference.
contract PromusAgentNFT is IERC7857Metadata, SignedHandover, UsageAuthorizations {
    // ERC-7857 assigns no ERC-165 ids. These follow from its full lists of functions.
    bytes4 private constant ERC7857_ID = type(IERC7857).interfaceId ^ IERC721.ownerOf.selector
        ^ IERC721.approve.selector ^ IERC721.getApproved.selector
        ^ IERC721.setApprovalForAll.selector ^ IERC721.isApprovedForAll.selector;
    bytes4 private constant ERC7857_METADATA_ID = type(IERC7857Metadata).interfaceId
        ^ IERC721Metadata.name.selector ^ IERC721Metadata.symbol.selector;

    /// @inheritdoc IPromusAgentNFT
    mapping(address minter => mapping(bytes32 salt => uint256 agentId)) public tokenOf;

    constructor() ERC721("", "") {}

    /// @inheritdoc IPromusAgentNFT
    function mint(bytes32 salt, Setup calldata setup) external payable returns (uint256 agentId) {
        uint256 earlier = tokenOf[msg.sender][salt];
        if (earlier != 0) revert AlreadyMinted(earlier);

        agentId = _create(msg.sender);
        tokenOf[msg.sender][salt] = agentId;
        emit Minted(agentId, msg.sender, salt);
        _install(agentId, setup, Cause.Mint);
    }

    /// @inheritdoc IPromusAgentNFT
    function tokensOf(address owner) external view returns (uint256[] memory agentIds) {
        agentIds = new uint256[](balanceOf(owner));
        for (uint256 i = 0; i < agentIds.length; ++i) {
            agentIds[i] = tokenOfOwnerByIndex(owner, i);
        }
    }

    /// @notice The three slots, always in the order keystore, agent, user.
    function intelligentDataOf(uint256 agentId)
        external
        view
        returns (IntelligentData[] memory slots)
    {
        Record storage record = _existingRecord(agentId);
        slots = new IntelligentData[](3);
        slots[0] = IntelligentData("keystore", record.keystore);
        slots[1] = IntelligentData("agent", record.agentHead);
        slots[2] = IntelligentData("user", record.userHead);
    }

    /// @notice A `data:` URI that never changes, and says nothing private about the agent.
    function tokenURI(uint256 agentId) public view override returns (string memory) {
        _requireOwned(agentId);
        bytes memory json = abi.encodePacked(
            '{"name":"Promus Agent #',
            Strings.toString(agentId),
            '","description":"An AI agent with encrypted memory. A transfer moves this token '
            'alone; the memory follows only through a handover."}'
        );
        return string.concat("data:application/json;base64,", Base64.encode(json));
    }

    function supportsInterface(bytes4 interfaceId) public view override returns (bool) {
        return interfaceId == type(IPromusAgentNFT).interfaceId || interfaceId == ERC7857_ID
            || interfaceId == ERC7857_METADATA_ID
            || interfaceId == type(IERC7857DataVerifier).interfaceId
            || super.supportsInterface(interfaceId);
    }

    function name() public pure override returns (string memory) {
        return "Promus Agent";
    }

    function symbol() public pure override returns (string memory) {
        return "PROMUS";
    }
}
