// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {AgentAware} from "../../src/AgentAware.sol";
import {PromusInbox} from "../../src/PromusInbox.sol";
import {ThreeAgents} from "./Fixtures.sol";

contract InboxTest is ThreeAgents {
    PromusInbox private inbox;

    function setUp() public override {
        super.setUp();
        inbox = PromusInbox(deploy("PromusInbox.sol:PromusInbox"));
    }

    function test_knowsTheAddressOfTheNFT() public view {
        assertEq(address(inbox.AGENTS()), address(nft));
    }

    function testFuzz_logNamesBothTenuresAndEpochs(bytes calldata payload) public {
        vm.assume(payload.length != 0);
        sell(buyer);
        rekey(buyer, newWriter);
        for (uint256 i = 0; i < 3; ++i) {
            rekey(provider, provider.writer);
        }
        vm.expectEmit();
        emit PromusInbox.Message(provider.id, buyer.id, 2, 3, 1, 4, payload);
        vm.prank(newWriter);
        inbox.send(buyer.id, provider.id, 4, payload);
    }

    function test_onlyThePresentWriterAndOwnerSend() public {
        refuse(provider.writer, buyer);
        send(1, "hello");
        rekey(buyer, newWriter);
        refuse(buyer.writer, buyer);
        send(1, "hello");
        vm.prank(buyer.owner);
        send(1, "hello");
        sell(buyer);
        refuse(buyer.owner, buyer);
        send(1, "hello");
    }

    function test_aSharedWriterSendsAsTheTokenItNames() public {
        rekey(steward, buyer.writer);
        vm.expectEmit();
        emit PromusInbox.Message(provider.id, steward.id, 1, 2, 1, 1, "hello");
        vm.prank(buyer.writer);
        inbox.send(steward.id, provider.id, 1, "hello");
    }

    function test_recipientMustHoldTheKeyThatWasRead() public {
        rekey(provider, newWriter);
        expectError(AgentAware.StaleEpoch.selector, provider.id, 2);
        vm.prank(buyer.writer);
        send(1, "hello");
        sell(provider);
        vm.startPrank(buyer.writer);
        expectError(AgentAware.Unclaimed.selector, provider.id);
        send(3, "hello");
        expectError(AgentAware.ERC721NonexistentToken.selector, 99);
        inbox.send(buyer.id, 99, 1, "hello");
    }

    function test_payloadIsBounded() public {
        vm.startPrank(buyer.writer);
        send(1, new bytes(4096));
        expectError(AgentAware.PayloadTooLarge.selector, 4097, 4096);
        send(1, new bytes(4097));
        vm.expectRevert(AgentAware.EmptyPayload.selector);
        send(1, "");
    }

    function send(uint64 epoch, bytes memory payload) private {
        inbox.send(buyer.id, provider.id, epoch, payload);
    }
}
