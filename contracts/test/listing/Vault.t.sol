// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {AgentAware} from "../../src/AgentAware.sol";
import {Custody, PromusVault} from "../../src/PromusVault.sol";
import {Registries} from "./Fixtures.sol";

contract VaultTest is Registries {
    function test_listingZeroIsAListing() public {
        assertListing(agent, Custody.None, 0);
        assertEq(listInVault(agent), 0);
        assertListing(agent, Custody.Vault, 0);
        assertListing(other, Custody.None, 0);
        assertEq(vault.agentOf(0), agent.id);
        assertEq(vault.agentOf(1), 0);
        assertEq(identity.getAgentWallet(0), address(0), "the vault is no wallet");
    }

    function test_theListingFollowsAHandoverAndOldRightsEnd() public {
        uint256 listing = listInVault(agent);
        vm.prank(agent.owner);
        vault.setOperator(agent.id, other.writer, true);
        handOver();

        address[3] memory former = [agent.owner, agent.writer, other.writer];
        for (uint256 i = 0; i < former.length; ++i) {
            deny(PromusVault.NotOperator.selector, former[i]);
            vault.setURI(agent.id, "stale");
            deny(PromusVault.NotOwner.selector, former[i]);
            vault.withdraw(listing, former[i]);
        }
        vm.prank(newWriter);
        vault.setURI(agent.id, "fresh");
        assertEq(identity.tokenURI(listing), "fresh");
        vm.prank(stranger);
        vault.withdraw(listing, stranger);
        assertListing(agent, Custody.Simple, listing);
    }

    function test_anOperatorSetsTheUriUntilRemovedOrRekeyed() public {
        listInVault(agent);
        vm.startPrank(agent.owner);
        vault.setOperator(agent.id, stranger, true);
        vault.setOperator(agent.id, other.owner, true);
        vault.setOperator(agent.id, other.owner, false);
        vm.stopPrank();
        assertEq(vault.operatorsOf(agent.id), only(stranger));
        vm.prank(stranger);
        vault.setURI(agent.id, "new");

        rekey(agent, newWriter);
        deny(PromusVault.NotOperator.selector, stranger);
        vault.setURI(agent.id, "newer");
    }

    function testFuzz_writersAndOperatorsCanDoNothingElse(address caller, bool asWriter) public {
        caller = asWriter ? agent.writer : caller;
        vm.assume(caller != agent.owner);
        uint256 listing = listInVault(agent);
        vm.prank(agent.owner);
        vault.setOperator(agent.id, caller, true);

        bytes4 notOwner = PromusVault.NotOwner.selector;
        deny(notOwner, caller);
        vault.withdraw(listing, caller);
        deny(notOwner, caller);
        vault.setOperator(agent.id, stranger, true);
        deny(notOwner, caller);
        vault.setMetadata(agent.id, "key", "value");
        deny(notOwner, caller);
        vault.setAgentWallet(agent.id, block.timestamp, "");
        deny(notOwner, caller);
        vault.register(agent.id, "");
        deny(notOwner, caller);
        vault.link(agent.id, listing);
    }

    function test_theOwnerSetsMetadata() public {
        uint256 listing = listInVault(agent);
        vm.prank(agent.owner);
        vault.setMetadata(agent.id, "key", "value");
        assertEq(identity.getMetadata(listing, "key"), "value");
    }

    function test_aWriterOfTwoTokensLosesOneAtATime() public {
        rekey(other, agent.writer);
        listInVault(agent);
        listInVault(other);
        rekey(agent, newWriter);
        vm.prank(agent.writer);
        vault.setURI(other.id, "still mine");
        deny(PromusVault.NotOperator.selector, agent.writer);
        vault.setURI(agent.id, "no longer");
    }

    function test_anOpenOfferBlocksWithdrawalUntilItsDeadline() public {
        uint256 listing = listInVault(agent);
        offerTo(stranger);
        skip(1 days);
        vm.startPrank(agent.owner);
        expectError(PromusVault.HandoverOpen.selector, agent.id);
        vault.withdraw(listing, agent.owner);
        skip(1);
        vault.withdraw(listing, agent.owner);
        assertEq(identity.ownerOf(listing), agent.owner);
    }

    function test_aPreviousOwnerCannotBlockWithdrawal() public {
        uint256 listing = listInVault(agent);
        sell(agent);
        vm.prank(agent.owner);
        nft.offer(agent.id, stranger, "bundle", type(uint64).max);
        vm.prank(stranger);
        vault.withdraw(listing, stranger);
        assertEq(identity.ownerOf(listing), stranger);
    }

    function test_aSafeTransferLinksAndDeposits() public {
        vm.startPrank(agent.owner);
        uint256 listing = identity.register();
        vm.expectRevert(PromusVault.InvalidDeposit.selector);
        identity.safeTransferFrom(agent.owner, address(vault), listing);
        expectError(PromusVault.NotOwner.selector, other.id, uint160(agent.owner));
        identity.safeTransferFrom(agent.owner, address(vault), listing, abi.encode(other.id));
        identity.safeTransferFrom(agent.owner, address(vault), listing, abi.encode(agent.id));
        assertListing(agent, Custody.Vault, listing);
    }

    function test_theVaultHoldsOneListingForAnAgentAndNoOtherTokens() public {
        uint256 held = listInVault(agent);
        vm.startPrank(agent.owner);
        uint256 second = identity.register();
        expectError(PromusVault.AlreadyInVault.selector, held);
        identity.safeTransferFrom(agent.owner, address(vault), second, abi.encode(agent.id));
        expectError(PromusVault.AlreadyInVault.selector, held);
        vault.link(agent.id, second);
        expectError(PromusVault.AlreadyInVault.selector, held);
        vault.register(agent.id, "");
        vm.expectRevert(PromusVault.InvalidDeposit.selector);
        vault.withdraw(held, address(vault));
        vm.expectRevert(PromusVault.InvalidDeposit.selector);
        nft.safeTransferFrom(agent.owner, address(vault), agent.id, abi.encode(agent.id));
    }

    function test_aPlainTransferOfALinkedListingCanBeUndone() public {
        uint256 listing = listSimply(agent);
        expectError(PromusVault.NotInVault.selector, agent.id);
        vm.prank(agent.writer);
        vault.setURI(agent.id, "not held");
        vm.prank(agent.owner);
        identity.transferFrom(agent.owner, address(vault), listing);
        assertListing(agent, Custody.None, 0);
        vm.prank(agent.owner);
        vault.withdraw(listing, agent.owner);
        assertListing(agent, Custody.Simple, listing);
    }

    function test_aPlainTransferOfAReplacedListingCanBeUndone() public {
        uint256 old = listSimply(agent);
        uint256 current = listInVault(agent);
        vm.startPrank(agent.owner);
        identity.transferFrom(agent.owner, address(vault), old);
        assertEq(vault.agentOf(old), 0);
        vault.withdraw(old, agent.owner);
        assertEq(identity.ownerOf(old), agent.owner);
        assertListing(agent, Custody.Vault, current);
    }

    function test_nobodyCanClaimAListingThatWasNeverLinked() public {
        vm.startPrank(agent.owner);
        uint256 listing = identity.register();
        identity.transferFrom(agent.owner, address(vault), listing);
        vm.startPrank(other.owner);
        expectError(PromusVault.NeverLinked.selector, listing);
        vault.withdraw(listing, other.owner);
        expectError(PromusVault.NotHolder.selector, listing, uint160(other.owner));
        vault.link(other.id, listing);
    }

    function test_aGiftIsNoLink() public {
        vm.startPrank(stranger);
        uint256 listing = identity.register("ipfs://forgery");
        identity.transferFrom(stranger, agent.owner, listing);
        assertEq(vault.agentOf(listing), 0);
    }

    function test_simpleCustodyLapsesUntilTheNewOwnerLinks() public {
        uint256 listing = listSimply(agent);
        handOver();
        assertListing(agent, Custody.None, 0);
        assertEq(vault.agentOf(listing), 0);
        vm.prank(agent.owner);
        identity.transferFrom(agent.owner, stranger, listing);
        assertListing(agent, Custody.None, 0);
        vm.prank(stranger);
        vault.link(agent.id, listing);
        assertListing(agent, Custody.Simple, listing);
    }

    function test_aSellerCannotPushACardOnTheNewOwner() public {
        uint256 listing = listSimply(agent);
        handOver();
        vm.startPrank(agent.owner);
        identity.setAgentURI(listing, "ipfs://forgery");
        identity.transferFrom(agent.owner, address(vault), listing);
        assertEq(vault.agentOf(listing), 0);
        vm.startPrank(stranger);
        vault.register(agent.id, "ipfs://own");
    }

    function testFuzz_aListingThatWasSentAwayStaysUnlinked(bool toVault) public {
        uint256 listing = listInVault(agent);
        vm.prank(agent.owner);
        vault.withdraw(listing, stranger);
        vm.startPrank(stranger);
        identity.setAgentURI(listing, "ipfs://forgery");
        identity.transferFrom(stranger, toVault ? address(vault) : agent.owner, listing);
        assertEq(vault.agentOf(listing), 0);
    }

    function test_theWalletIsReplacedAfterAHandover() public {
        uint256 listing = listInVault(agent);
        bytes memory oldConsent = walletConsent("buyer's writer", listing);
        vm.prank(agent.owner);
        vault.setAgentWallet(agent.id, block.timestamp, oldConsent);
        expectError(PromusVault.WalletNotStale.selector, uint160(agent.writer));
        vault.unsetStaleWallet(agent.id);

        handOver();
        vault.unsetStaleWallet(agent.id);
        assertEq(identity.getAgentWallet(listing), address(0));

        bytes memory consent = walletConsent("new writer", listing);
        vm.startPrank(stranger);
        vm.expectRevert("invalid wallet sig");
        vault.setAgentWallet(agent.id, block.timestamp, oldConsent);
        vault.setAgentWallet(agent.id, block.timestamp, consent);
        assertEq(identity.getAgentWallet(listing), newWriter);
    }

    function test_anUnclaimedAgentHasNoWalletToSet() public {
        listInVault(agent);
        sell(agent);
        expectError(AgentAware.Unclaimed.selector, agent.id);
        vm.prank(stranger);
        vault.setAgentWallet(agent.id, block.timestamp, "");
    }

    function deny(bytes4 selector, address caller) private {
        expectError(selector, agent.id, uint160(caller));
        vm.prank(caller);
    }
}
