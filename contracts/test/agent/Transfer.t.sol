// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {UsageAuthorizations} from "../../src/agent/UsageAuthorizations.sol";
import {IERC7857} from "../../src/interfaces/IERC7857.sol";
import {IPromusAgentNFT as INFT} from "../../src/interfaces/IPromusAgentNFT.sol";
import {MintedAgent} from "./Fixtures.sol";

contract TransferTest is MintedAgent {
    function testFuzz_everyTransferClearsTheAgent(bool toSelf, bool safely, bool byOperator)
        public
    {
        address to = toSelf ? alice : bob;
        offerAs(alice, carol);
        vm.startPrank(alice);
        nft.authorizeUsage(id, carol);
        nft.setApprovalForAll(carol, true);

        vm.startPrank(byOperator ? carol : alice);
        if (safely) nft.safeTransferFrom(alice, to, id);
        else nft.transferFrom(alice, to, id);

        assertEq(nft.ownerOf(id), to);
        assertUnclaimed(id);
        assertEq(nft.agentOf(id).agentHead, agentHead);
        assertEq(nft.agentOf(id).lastClaimant, alice);
        assertEq(nft.offerOf(id).id, 0);
        assertEq(nft.authorizedUsersOf(id).length, 0);
        assertCounters({version: 2, epoch: 2, tenure: 2});
    }

    function test_anUnclaimedTokenTakesNoWrites() public {
        transfer(alice, bob);
        vm.startPrank(bob);
        expectError(INFT.Unclaimed.selector, id);
        nft.advanceHeads(id, agentHead, 0, "a2", "u2");
        expectError(INFT.Unclaimed.selector, id);
        nft.setActiveHost(id, "host");
        expectError(INFT.Unclaimed.selector, id);
        nft.setKeystore(id, 0, "k2");

        vm.startPrank(writer);
        expectRefusal(INFT.NotWriter.selector, writer);
        nft.advanceHeads(id, agentHead, 0, "a2", "u2");
    }

    function test_onlyTheNewOwnerSpeaksAfterATransfer() public {
        assertTrue(nft.speaksFor(id, alice));
        assertTrue(nft.speaksFor(id, writer));
        transfer(alice, bob);
        assertTrue(nft.speaksFor(id, bob));
        assertFalse(nft.speaksFor(id, alice));
        assertFalse(nft.speaksFor(id, writer));
        assertFalse(nft.speaksFor(id, address(0)));
    }

    function test_eachTenureRemembersItsOwner() public {
        transfer(alice, bob);
        rekeyAs(bob, newWriter);
        transfer(bob, carol);

        assertEq(nft.tenureOf(id), 3);
        assertEq(nft.ownerOfTenure(id, 1), alice);
        assertEq(nft.ownerOfTenure(id, 2), bob);
        assertEq(nft.ownerOfTenure(id, 3), carol);
        bytes memory unknown = abi.encodeWithSelector(INFT.UnknownTenure.selector, id, 3);
        vm.expectRevert(unknown);
        nft.ownerOfTenure(id, 0);
        vm.expectRevert(unknown);
        nft.ownerOfTenure(id, 4);
    }

    function test_transferNeitherBurnsNorMints() public {
        expectError(ERC721InvalidReceiver.selector, address(0));
        transfer(alice, address(0));
        expectError(ERC721NonexistentToken.selector, uint256(2));
        nft.transferFrom(address(0), bob, 2);
    }

    function test_usersOutlastARekeyAndCanBeRevoked() public {
        vm.startPrank(alice);
        vm.expectEmit();
        emit IERC7857.Authorization(alice, bob, id);
        nft.authorizeUsage(id, bob);
        nft.authorizeUsage(id, bob);
        nft.authorizeUsage(id, carol);
        nft.rekey(id, setupFor(newWriter));
        assertEq(abi.encodePacked(nft.authorizedUsersOf(id)), abi.encode(bob, carol));

        vm.expectEmit();
        emit IERC7857.AuthorizationRevoked(alice, bob, id);
        nft.revokeAuthorization(id, bob);
        assertEq(abi.encodePacked(nft.authorizedUsersOf(id)), abi.encode(carol));

        vm.expectRevert(UsageAuthorizations.InvalidUser.selector);
        nft.authorizeUsage(id, address(0));
        vm.startPrank(carol);
        expectRefusal(INFT.NotOwner.selector, carol);
        nft.revokeAuthorization(id, carol);
    }
}
