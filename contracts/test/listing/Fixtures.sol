// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Custody, PromusVault} from "../../src/PromusVault.sol";
import {IdentityRegistry} from "../../src/erc8004/IdentityRegistry.sol";
import {ReputationRegistry} from "../../src/erc8004/ReputationRegistry.sol";
import {Domain, Eip712Cheats} from "../agent/Fixtures.sol";
import {Actor, ThreeAgents} from "../market/Fixtures.sol";

/// @dev The registries, installed as a devnet installs them, a vault, and two agents to list.
abstract contract Registries is ThreeAgents {
    IdentityRegistry internal constant identity =
        IdentityRegistry(0x8004A818BFB912233c491871b3d84c89A494BD9e);
    ReputationRegistry internal constant reputation =
        ReputationRegistry(0x8004B663056A597Dffe9eCcC1965A193B7388713);

    PromusVault internal vault;
    Actor internal agent;
    Actor internal other;

    function setUp() public virtual override {
        super.setUp();
        vm.warp(1_800_000_000);
        (agent, other) = (buyer, provider);
        vm.etch(address(identity), vm.getDeployedCode(artifactOf("IdentityRegistry")));
        vm.etch(address(reputation), vm.getDeployedCode(artifactOf("ReputationRegistry")));
        vault = PromusVault(create("PromusVault", abi.encode(identity)));
    }

    /// @dev plant_bugs.py names a faulty contract in the environment.
    function artifactOf(string memory name) internal view returns (string memory) {
        name = vm.envOr(string.concat("PLANTED_", name), name);
        return string.concat(name, ".sol:", name);
    }

    function create(string memory name, bytes memory arguments) internal returns (address) {
        return deployCode(artifactOf(name), arguments);
    }

    function listInVault(Actor memory actor) internal returns (uint256) {
        vm.prank(actor.owner);
        return vault.register(actor.id, "ipfs://card");
    }

    function listSimply(Actor memory actor) internal returns (uint256 listing) {
        vm.startPrank(actor.owner);
        listing = identity.register("ipfs://card");
        vault.link(actor.id, listing);
        vm.stopPrank();
    }

    function offerTo(address receiver) internal returns (bytes32) {
        vm.prank(nft.ownerOf(agent.id));
        return nft.offer(agent.id, receiver, "bundle", uint64(block.timestamp + 1 days));
    }

    /// @dev To `stranger`, with `newWriter`.
    function handOver() internal {
        bytes32 offerId = offerTo(stranger);
        vm.prank(stranger);
        nft.accept(agent.id, offerId, setupFor(newWriter));
    }

    /// @dev By the account that `makeAddr` calls `signer`, with a deadline of now.
    function walletConsent(string memory signer, uint256 listing) internal returns (bytes memory) {
        (address wallet, uint256 key) = makeAddrAndKey(signer);
        return signTyped(
            key,
            Domain("ERC8004IdentityRegistry", "1", block.chainid, address(identity)),
            "AgentWalletSet(uint256 agentId,address newWallet,address owner,uint256 deadline)",
            abi.encode(listing, wallet, identity.ownerOf(listing), block.timestamp)
        );
    }

    /// @dev With Foundry's encoder, which shares no code with the contracts.
    function signTyped(uint256 key, Domain memory domain, string memory kind, bytes memory message)
        internal
        pure
        returns (bytes memory)
    {
        Eip712Cheats cheats = Eip712Cheats(address(vm));
        bytes32 separator = cheats.eip712HashStruct(
            "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)",
            abi.encode(domain)
        );
        bytes32 hash = cheats.eip712HashStruct(kind, message);
        (uint8 v, bytes32 r, bytes32 s) =
            vm.sign(key, keccak256(abi.encodePacked(hex"1901", separator, hash)));
        return abi.encodePacked(r, s, v);
    }

    function assertListing(Actor memory actor, Custody custody, uint256 listing) internal view {
        (Custody actual, uint256 id) = vault.listingOf(actor.id);
        assertEq(uint8(actual), uint8(custody), "custody");
        assertEq(id, listing, "listing");
    }

    function only(address account) internal pure returns (address[] memory list) {
        list = new address[](1);
        list[0] = account;
    }

    /// @dev Has the invariant fuzzer call these functions of the test itself, and nothing else.
    function fuzzOnly(string memory signatures) internal {
        string[] memory names = vm.split(signatures, " ");
        bytes4[] memory selectors = new bytes4[](names.length);
        for (uint256 i = 0; i < names.length; ++i) {
            selectors[i] = bytes4(keccak256(bytes(names[i])));
        }
        targetContract(address(this));
        targetSelector(FuzzSelector(address(this), selectors));
    }
}

/// @dev An ERC-1271 wallet that agrees to everything until told not to.
contract AgreeableWallet {
    bool private _refusing;

    function refuse() external {
        _refusing = true;
    }

    function isValidSignature(bytes32, bytes calldata) external view returns (bytes4) {
        return _refusing ? bytes4(0) : this.isValidSignature.selector;
    }
}
