// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";

interface IENSRegistry {
    function resolver(bytes32 node) external view returns (address);
}

/// @notice For tests: the two calls that web3 makes to ENS's UniversalResolver.
/// @dev Installed by setting an account's code. It has no wildcards or off-chain lookups.
contract UniversalResolver {
    error ResolverNotFound(bytes name);

    IENSRegistry private constant REGISTRY =
        IENSRegistry(0x00000000000C2E074eC69A0dFb2997BA6C7d2e1e);

    /// @notice The resolver of a DNS-encoded name, or else of its nearest ancestor that has one.
    /// @return resolver Zero if there is none.
    /// @return node The namehash of the whole name.
    /// @return offset Where in `name` the resolver's own name starts.
    function findResolver(bytes calldata name)
        public
        view
        returns (address resolver, bytes32 node, uint256 offset)
    {
        uint256 end = 1 + uint256(uint8(name[0]));
        if (end > 1) {
            (resolver, node, offset) = findResolver(name[end:]);
            node = keccak256(abi.encode(node, keccak256(name[1:end])));
            offset += end;
        }
        address own = REGISTRY.resolver(node);
        if (own != address(0)) return (own, node, 0);
    }

    /// @notice Puts the call `data` to the name's own resolver.
    function resolve(bytes calldata name, bytes calldata data)
        external
        view
        returns (bytes memory, address)
    {
        (address resolver,, uint256 offset) = findResolver(name);
        if (resolver == address(0) || offset != 0) revert ResolverNotFound(name);
        return (Address.functionStaticCall(resolver, data), resolver);
    }
}
