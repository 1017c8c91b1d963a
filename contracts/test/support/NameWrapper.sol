// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

interface IWrappedRegistry {
    function owner(bytes32 node) external view returns (address);
    function setOwner(bytes32 node, address owner) external;
    function setResolver(bytes32 node, address resolver) external;
    function setSubnodeRecord(bytes32, bytes32, address, address, uint64) external;
}

interface IDelegatingResolver {
    function setAuthorisation(bytes32 node, address target, bool isAuthorised) external;
}

/// @notice For tests: a stand-in for ENS's NameWrapper. It owns wrapped names in the registry, and
/// only their holders can act on them. It has no fuses, expiry, operators or transfers.
/// @dev The resolver that tests use is older than wrappers, so each holder is authorised in it.
contract NameWrapper {
    error Unauthorised(bytes32 node, address addr);

    IWrappedRegistry public constant ens =
        IWrappedRegistry(0x00000000000C2E074eC69A0dFb2997BA6C7d2e1e);

    mapping(uint256 id => address) private _holders;
    mapping(bytes32 node => IDelegatingResolver) private _resolvers;

    modifier onlyHolder(bytes32 node) {
        if (msg.sender != ownerOf(uint256(node))) revert Unauthorised(node, msg.sender);
        _;
    }

    /// @notice Wraps a DNS-encoded name. Its owner calls, having made this contract an operator.
    function wrap(bytes calldata name, address wrappedOwner, address resolver) external {
        bytes32 node = _namehash(name);
        if (msg.sender != ens.owner(node)) revert Unauthorised(node, msg.sender);
        ens.setOwner(node, address(this));
        _hold(node, wrappedOwner, resolver);
    }

    /// @notice Makes or replaces a subname, which is wrapped too.
    function setSubnodeRecord(
        bytes32 parentNode,
        string calldata label,
        address owner,
        address resolver,
        uint64 ttl,
        uint32,
        uint64
    ) external onlyHolder(parentNode) returns (bytes32 node) {
        bytes32 labelHash = keccak256(bytes(label));
        ens.setSubnodeRecord(parentNode, labelHash, address(this), resolver, ttl);
        node = keccak256(abi.encode(parentNode, labelHash));
        _hold(node, owner, resolver);
    }

    function setResolver(bytes32 node, address resolver) external onlyHolder(node) {
        _hold(node, msg.sender, resolver);
    }

    function ownerOf(uint256 id) public view returns (address) {
        return ens.owner(bytes32(id)) == address(this) ? _holders[id] : address(0);
    }

    function isWrapped(bytes32 node) external view returns (bool) {
        return ownerOf(uint256(node)) != address(0);
    }

    function _hold(bytes32 node, address holder, address resolver) private {
        _authorise(node, false);
        _holders[uint256(node)] = holder;
        _resolvers[node] = IDelegatingResolver(resolver);
        _authorise(node, true);
        ens.setResolver(node, resolver);
    }

    function _authorise(bytes32 node, bool allowed) private {
        if (address(_resolvers[node]) == address(0)) return;
        _resolvers[node].setAuthorisation(node, _holders[uint256(node)], allowed);
    }

    function _namehash(bytes calldata name) private pure returns (bytes32) {
        uint256 end = 1 + uint256(uint8(name[0]));
        if (end == 1) return 0;
        return keccak256(abi.encode(_namehash(name[end:]), keccak256(name[1:end])));
    }
}
