// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Custody} from "../../src/PromusVault.sol";
import {Registries} from "./Fixtures.sol";

/// @dev Two owners shuffle two agents and their listings. Each step may be refused; one that goes
/// through is checked against what this test remembers.
/// forge-config: default.invariant.runs = 16
contract VaultInvariants is Registries {
    address[] private people;
    uint256 private listings;
    uint256 private writersMade;
    mapping(uint256 listing => uint256 agentId) private linkedTo;
    mapping(uint256 agentId => address[]) private operators;
    bool private takenWrongly;
    bool private editedWrongly;
    bool private walletOutlivedTransfer;

    function setUp() public override {
        super.setUp();
        people = [agent.owner, other.owner, agent.writer, other.writer];
        linkedTo[listInVault(agent)] = agent.id;
        linkedTo[listSimply(other)] = other.id;
        listings = 2;
        fuzzOnly(
            "register(uint8) deposit(uint8,uint8,bool) relink(uint8,uint8) withdraw(uint8,uint8) "
            "sellAgent(uint8) makeOffer(uint8) rotate(uint8) nameOperator(uint8,uint8) "
            "edit(uint8,uint8) passListingOn(uint8)"
        );
    }

    function register(uint8 which) external {
        (uint256 id, address owner) = pick(which);
        vm.prank(owner);
        try vault.register(id, "") returns (uint256 listing) {
            linkedTo[listing] = id;
            ++listings;
        } catch {}
    }

    function deposit(uint8 which, uint8 number, bool plainly) external {
        (uint256 id,) = pick(which);
        uint256 listing = number % listings;
        address holder = identity.ownerOf(listing);
        if (holder == address(vault)) return;
        vm.startPrank(holder);
        identity.setAgentWallet(
            listing, newWriter, block.timestamp, walletConsent("new writer", listing)
        );
        if (plainly) {
            identity.transferFrom(holder, address(vault), listing);
            walletOutlivedTransfer =
                walletOutlivedTransfer || identity.getAgentWallet(listing) != address(0);
        } else {
            try identity.safeTransferFrom(holder, address(vault), listing, abi.encode(id)) {
                linkedTo[listing] = id;
            } catch {}
        }
        vm.stopPrank();
    }

    function relink(uint8 which, uint8 number) external {
        (uint256 id, address owner) = pick(which);
        uint256 listing = number % listings;
        vm.prank(owner);
        try vault.link(id, listing) {
            if (identity.ownerOf(listing) != owner) takenWrongly = true;
            linkedTo[listing] = id;
        } catch {}
    }

    function withdraw(uint8 number, uint8 who) external {
        uint256 listing = number % listings;
        address caller = people[who % people.length];
        vm.prank(caller);
        try vault.withdraw(listing, caller) {
            uint256 id = linkedTo[listing];
            if (caller != nft.ownerOf(id) || nft.hasOpenOffer(id)) takenWrongly = true;
        } catch {}
    }

    /// @dev From one agent to the other, which takes too many steps to happen often by chance.
    function passListingOn(uint8 which) external {
        (uint256 id, address owner) = pick(which);
        (uint256 nextId, address nextOwner) = pick(which ^ 1);
        (Custody custody, uint256 listing) = vault.listingOf(id);
        if (custody == Custody.None) return;
        (Custody nextCustody, uint256 displaced) = vault.listingOf(nextId);

        skip(2 days);
        vm.prank(owner);
        if (custody == Custody.Vault) vault.withdraw(listing, nextOwner);
        else identity.transferFrom(owner, nextOwner, listing);
        vm.startPrank(nextOwner);
        if (nextCustody == Custody.Vault) vault.withdraw(displaced, nextOwner);
        vault.link(nextId, listing);
        vm.stopPrank();
        linkedTo[listing] = nextId;
    }

    function sellAgent(uint8 which) external {
        (uint256 id, address owner) = pick(which);
        vm.prank(owner);
        nft.transferFrom(owner, rivalOf(owner), id);
        delete operators[id];
    }

    function makeOffer(uint8 which) external {
        (uint256 id, address owner) = pick(which);
        vm.prank(owner);
        nft.offer(id, rivalOf(owner), "bundle", uint64(block.timestamp + 1 days));
    }

    function rotate(uint8 which) external {
        (uint256 id, address owner) = pick(which);
        vm.prank(owner);
        nft.rekey(id, setupFor(people[2 + ++writersMade % 2]));
        delete operators[id];
    }

    function nameOperator(uint8 which, uint8 who) external {
        (uint256 id, address owner) = pick(which);
        operators[id].push(people[who % people.length]);
        vm.prank(owner);
        vault.setOperator(id, people[who % people.length], true);
    }

    function edit(uint8 which, uint8 who) external {
        (uint256 id,) = pick(which);
        address caller = people[who % people.length];
        bool allowed = nft.speaksFor(id, caller);
        for (uint256 i = 0; i < operators[id].length; ++i) {
            allowed = allowed || operators[id][i] == caller;
        }
        vm.prank(caller);
        try vault.setURI(id, "edited") {
            if (!allowed) editedWrongly = true;
        } catch {}
    }

    function invariant_onlyTheEntitledAct() public view {
        assertFalse(takenWrongly, "taken by another, or during an offer");
        assertFalse(editedWrongly, "edited without a present right");
        assertFalse(walletOutlivedTransfer, "a wallet outlived a transfer");
    }

    function invariant_linksAgreeBothWays() public view {
        for (uint256 id = agent.id; id <= other.id; ++id) {
            (Custody custody, uint256 listing) = vault.listingOf(id);
            if (custody == Custody.None) continue;
            assertEq(vault.agentOf(listing), id);
            assertEq(linkedTo[listing], id);
            address holder = custody == Custody.Vault ? address(vault) : nft.ownerOf(id);
            assertEq(identity.ownerOf(listing), holder);
        }
    }

    function invariant_noListingIsStranded() public {
        skip(2 days);
        for (uint256 listing = 0; listing < listings; ++listing) {
            if (identity.ownerOf(listing) != address(vault)) continue;
            vm.prank(nft.ownerOf(linkedTo[listing]));
            vault.withdraw(listing, stranger);
        }
        assertEq(identity.balanceOf(address(vault)), 0);
        rewind(2 days);
    }

    function pick(uint8 which) private view returns (uint256 id, address owner) {
        id = which % 2 == 0 ? agent.id : other.id;
        owner = nft.ownerOf(id);
    }

    function rivalOf(address owner) private view returns (address) {
        return owner == agent.owner ? other.owner : agent.owner;
    }
}
