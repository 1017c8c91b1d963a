// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC5267} from "@openzeppelin/contracts/interfaces/IERC5267.sol";
import {ERC721} from "@openzeppelin/contracts/token/ERC721/ERC721.sol";
import {
    ERC721URIStorage
} from "@openzeppelin/contracts/token/ERC721/extensions/ERC721URIStorage.sol";

import {IIdentityRegistry} from "../interfaces/IERC8004.sol";
import {HandoverSignatures} from "../libraries/HandoverSignatures.sol";
import {TypedData} from "../libraries/TypedData.sol";

/// @title The ERC-8004 Identity Registry, for local chains
/// @notice It has the public deployment's names, events and revert strings, but no admin or proxy.
/// @dev Installed by setting an account's code, so it relies on no constructor.
contract IdentityRegistry is IIdentityRegistry, IERC5267, ERC721URIStorage {
    struct MetadataEntry {
        string metadataKey;
        bytes metadataValue;
    }

    event Registered(uint256 indexed agentId, string agentURI, address indexed owner);
    event URIUpdated(uint256 indexed agentId, string newURI, address indexed updatedBy);
    event MetadataSet(
        uint256 indexed agentId,
        string indexed indexedMetadataKey,
        string metadataKey,
        bytes metadataValue
    );

    string private constant DOMAIN = "ERC8004IdentityRegistry";
    string private constant WALLET_KEY = "agentWallet";
    uint256 private constant LONGEST_DEADLINE = 5 minutes;
    bytes32 private constant WALLET_TYPE = keccak256(
        "AgentWalletSet(uint256 agentId,address newWallet,address owner,uint256 deadline)"
    );

    uint256 private _count;
    mapping(uint256 agentId => mapping(string key => bytes)) private _metadata;

    constructor() ERC721("", "") {}

    modifier onlyAuthorized(uint256 agentId) {
        require(isAuthorizedOrOwner(msg.sender, agentId), "Not authorized");
        _;
    }

    function register() external returns (uint256 agentId) {
        return register("");
    }

    function register(string memory agentURI) public returns (uint256 agentId) {
        agentId = _count++;
        if (bytes(agentURI).length != 0) _setTokenURI(agentId, agentURI);
        emit Registered(agentId, agentURI, msg.sender);
        _store(agentId, WALLET_KEY, abi.encodePacked(msg.sender));
        _safeMint(msg.sender, agentId);
    }

    function register(string memory agentURI, MetadataEntry[] memory metadata)
        external
        returns (uint256 agentId)
    {
        agentId = register(agentURI);
        for (uint256 i = 0; i < metadata.length; ++i) {
            _storeUnreserved(agentId, metadata[i].metadataKey, metadata[i].metadataValue);
        }
    }

    function setAgentURI(uint256 agentId, string memory newURI) external onlyAuthorized(agentId) {
        _setTokenURI(agentId, newURI);
        emit URIUpdated(agentId, newURI, msg.sender);
    }

    function setMetadata(uint256 agentId, string memory metadataKey, bytes memory metadataValue)
        external
        onlyAuthorized(agentId)
    {
        _storeUnreserved(agentId, metadataKey, metadataValue);
    }

    /// @param signature By `newWallet`.
    function setAgentWallet(
        uint256 agentId,
        address newWallet,
        uint256 deadline,
        bytes memory signature
    ) external onlyAuthorized(agentId) {
        require(newWallet != address(0), "bad wallet");
        require(block.timestamp <= deadline, "expired");
        require(deadline <= block.timestamp + LONGEST_DEADLINE, "deadline too far");
        bytes32 digest = TypedData.digest(
            DOMAIN,
            keccak256(abi.encode(WALLET_TYPE, agentId, newWallet, ownerOf(agentId), deadline))
        );
        require(HandoverSignatures.signedBy(digest, newWallet, signature), "invalid wallet sig");
        _store(agentId, WALLET_KEY, abi.encodePacked(newWallet));
    }

    function unsetAgentWallet(uint256 agentId) external onlyAuthorized(agentId) {
        _store(agentId, WALLET_KEY, "");
    }

    function getMetadata(uint256 agentId, string memory metadataKey)
        external
        view
        returns (bytes memory)
    {
        return _metadata[agentId][metadataKey];
    }

    function getAgentWallet(uint256 agentId) external view returns (address) {
        return address(bytes20(_metadata[agentId][WALLET_KEY]));
    }

    function isAuthorizedOrOwner(address spender, uint256 agentId) public view returns (bool) {
        return _isAuthorized(ownerOf(agentId), spender, agentId);
    }

    function eip712Domain()
        external
        view
        returns (bytes1, string memory, string memory, uint256, address, bytes32, uint256[] memory)
    {
        return (0x0f, DOMAIN, "1", block.chainid, address(this), 0, new uint256[](0));
    }

    function getVersion() external pure returns (string memory) {
        return "2.0.0";
    }

    function name() public pure override returns (string memory) {
        return "AgentIdentity";
    }

    function symbol() public pure override returns (string memory) {
        return "AGENT";
    }

    function _update(address to, uint256 agentId, address auth)
        internal
        override
        returns (address)
    {
        if (_ownerOf(agentId) != address(0)) _store(agentId, WALLET_KEY, "");
        return super._update(to, agentId, auth);
    }

    function _storeUnreserved(uint256 agentId, string memory key, bytes memory value) private {
        require(keccak256(bytes(key)) != keccak256(bytes(WALLET_KEY)), "reserved key");
        _store(agentId, key, value);
    }

    function _store(uint256 agentId, string memory key, bytes memory value) private {
        _metadata[agentId][key] = value;
        emit MetadataSet(agentId, key, key, value);
    }
}
