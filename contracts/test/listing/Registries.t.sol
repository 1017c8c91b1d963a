// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC721Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";

import {IdentityRegistry} from "../../src/erc8004/IdentityRegistry.sol";
import {AgreeableWallet, Registries} from "./Fixtures.sol";

abstract contract OneListing is Registries {
    function setUp() public override {
        super.setUp();
        vm.prank(agent.owner);
        identity.register("ipfs://card");
    }
}

contract IdentityRegistryTest is OneListing {
    function test_worksWithoutAConstructorAndCountsFromZero() public {
        assertEq(identity.name(), "AgentIdentity");
        assertEq(identity.symbol(), "AGENT");
        assertEq(identity.ownerOf(0), agent.owner);
        assertEq(identity.tokenURI(0), "ipfs://card");
        assertEq(identity.getMetadata(0, "agentWallet"), abi.encodePacked(agent.owner));
        vm.prank(stranger);
        assertEq(identity.register(), 1);
    }

    function test_aContractMustAcceptTheToken() public {
        expectError(IERC721Errors.ERC721InvalidReceiver.selector, uint160(address(this)));
        identity.register();
    }

    function test_theWalletKeyIsReserved() public {
        IdentityRegistry.MetadataEntry[] memory entries = new IdentityRegistry.MetadataEntry[](1);
        entries[0] = IdentityRegistry.MetadataEntry("colour", "red");
        vm.startPrank(agent.owner);
        assertEq(identity.getMetadata(identity.register("", entries), "colour"), "red");

        entries[0].metadataKey = "agentWallet";
        vm.expectRevert("reserved key");
        identity.register("", entries);
        vm.expectRevert("reserved key");
        identity.setMetadata(0, "agentWallet", "");
    }

    function testFuzz_settersNeedApproval(address caller) public {
        vm.assume(caller != agent.owner && caller != address(0));
        vm.startPrank(caller);
        vm.expectRevert("Not authorized");
        identity.setAgentURI(0, "x");
        vm.expectRevert("Not authorized");
        identity.setMetadata(0, "key", "x");
        vm.expectRevert("Not authorized");
        identity.unsetAgentWallet(0);
        vm.expectRevert("Not authorized");
        identity.setAgentWallet(0, caller, block.timestamp, "");

        vm.startPrank(agent.owner);
        identity.approve(caller, 0);
        vm.startPrank(caller);
        identity.setAgentURI(0, "x");
        assertEq(identity.tokenURI(0), "x");
    }

    function test_aTransferClearsOnlyTheWallet() public {
        vm.startPrank(agent.owner);
        identity.setMetadata(0, "colour", "red");
        identity.transferFrom(agent.owner, stranger, 0);
        assertEq(identity.getAgentWallet(0), address(0));
        assertEq(identity.getMetadata(0, "colour"), "red");
        assertEq(identity.tokenURI(0), "ipfs://card");
    }

    function test_theNewWalletSignsForThisChainAndAShortTime() public {
        bytes memory consent = walletConsent("new writer", 0);
        vm.startPrank(agent.owner);
        vm.expectRevert("bad wallet");
        identity.setAgentWallet(0, address(0), block.timestamp, consent);
        vm.expectRevert("expired");
        identity.setAgentWallet(0, newWriter, block.timestamp - 1, consent);
        vm.expectRevert("deadline too far");
        identity.setAgentWallet(0, newWriter, block.timestamp + 301, consent);
        vm.expectRevert("invalid wallet sig");
        identity.setAgentWallet(0, stranger, block.timestamp, consent);
        identity.setAgentWallet(0, newWriter, block.timestamp, consent);
        assertEq(identity.getAgentWallet(0), newWriter);

        vm.chainId(5);
        vm.expectRevert("invalid wallet sig");
        identity.setAgentWallet(0, newWriter, block.timestamp, consent);
    }

    function test_aContractCanBeTheWallet() public {
        address wallet = address(new AgreeableWallet());
        vm.prank(agent.owner);
        identity.setAgentWallet(0, wallet, block.timestamp + 300, "");
        assertEq(identity.getAgentWallet(0), wallet);
    }
}

contract ReputationRegistryTest is OneListing {
    function test_refusesWhatThePublicRegistryRefuses() public {
        vm.expectRevert("too many decimals");
        give(1, 19, "");
        vm.expectRevert("value too large");
        give(-1e38 - 1, 0, "");
        expectError(IERC721Errors.ERC721NonexistentToken.selector, 1);
        reputation.giveFeedback(1, 1, 0, "", "", "", "", 0);
        vm.expectRevert("clientAddresses required");
        reputation.getSummary(0, new address[](0), "", "");
        vm.expectRevert("index must be > 0");
        reputation.readFeedback(0, stranger, 0);
        vm.expectRevert("index out of bounds");
        reputation.revokeFeedback(0, 1);

        vm.prank(agent.owner);
        identity.setApprovalForAll(address(this), true);
        vm.expectRevert("Self-feedback not allowed");
        give(1, 0, "");
    }

    function test_theSummaryIsAMeanInTheUsualDecimals() public {
        assertSummary(only(address(this)), "", 0, 0, 0);
        give(150, 2, "a");
        give(251, 2, "a");
        give(-1, 0, "b");
        assertSummary(only(address(this)), "", 3, 100, 2);
        assertSummary(only(address(this)), "b", 1, -1, 0);

        reputation.revokeFeedback(0, 1);
        vm.expectRevert("Already revoked");
        reputation.revokeFeedback(0, 1);
        address[] memory twice = new address[](2);
        (twice[0], twice[1]) = (address(this), address(this));
        assertSummary(twice, "a", 2, 251, 2);
    }

    function testFuzz_theSummaryIsTheMean(int64[5] memory values) public {
        int128 sum;
        for (uint256 i = 0; i < values.length; ++i) {
            give(values[i], 3, "");
            sum += values[i];
        }
        assertSummary(only(address(this)), "", 5, sum / 5, 3);
    }

    function test_readsAllClientsAndHidesTheRevoked() public {
        give(1, 0, "a");
        give(2, 0, "a");
        reputation.revokeFeedback(0, 1);
        vm.prank(stranger);
        give(3, 0, "b");

        address[] memory everyone;
        (address[] memory clients, uint64[] memory indexes, int128[] memory values,,,,) =
            reputation.readAllFeedback(0, everyone, "", "", false);
        assertEq(clients, reputation.getClients(0));
        assertEq(indexes[0], 2);
        assertEq(values[1], 3);
        (,,,,,, bool[] memory revoked) = reputation.readAllFeedback(0, everyone, "a", "", true);
        assertEq(revoked.length, 2);
        assertTrue(revoked[0]);
    }

    function test_countsResponses() public {
        give(1, 0, "");
        give(2, 0, "");
        vm.expectRevert("Empty URI");
        reputation.appendResponse(0, address(this), 1, "", 0);
        reputation.appendResponse(0, address(this), 1, "ipfs://one", 0);
        vm.prank(stranger);
        reputation.appendResponse(0, address(this), 2, "ipfs://two", 0);

        assertEq(reputation.getResponseCount(0, address(0), 0, new address[](0)), 2);
        assertEq(reputation.getResponseCount(0, address(this), 0, only(stranger)), 1);
        assertEq(reputation.getResponseCount(0, address(this), 1, only(stranger)), 0);
    }

    function give(int128 value, uint8 decimals, string memory tag) private {
        reputation.giveFeedback(0, value, decimals, tag, "", "", "", 0);
    }

    function assertSummary(
        address[] memory clients,
        string memory tag,
        uint64 count,
        int128 value,
        uint8 decimals
    ) private view {
        (uint64 found, int128 mean, uint8 usual) = reputation.getSummary(0, clients, tag, "");
        assertEq(abi.encode(found, mean, usual), abi.encode(count, value, decimals));
    }
}
