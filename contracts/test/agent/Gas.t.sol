// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {MintedAgent} from "./Fixtures.sol";

/// @dev Each call runs as a transaction of its own, so the figures include its intrinsic gas.
/// forge-config: default.isolate = true
contract GasTest is MintedAgent {
    function test_mint() public {
        vm.prank(bob);
        nft.mint{value: 0.01 ether}("first", setupFor(newWriter));
        report("mint", 450_000);
    }

    function test_advanceHeads() public {
        vm.prank(writer);
        nft.advanceHeads(id, agentHead, userHead, keccak256("a2"), keccak256("u2"));
        report("advanceHeads", 55_000);
    }

    function test_rekey() public {
        vm.prank(alice);
        nft.rekey{value: 0.01 ether}(id, setupFor(newWriter));
        report("rekey", 150_000);
    }

    function test_offer() public {
        offerAs(alice, bob);
        report("offer", 160_000);
    }

    function test_accept() public {
        bytes32 offerId = offerAs(alice, bob);
        vm.prank(bob);
        nft.accept{value: 0.01 ether}(id, offerId, setupFor(newWriter));
        report("accept", 260_000);
    }

    function report(string memory call, uint256 ceiling) private {
        uint256 used = vm.lastCallGas().gasTotalUsed;
        emit log_named_uint(call, used);
        assertLt(used, ceiling, call);
    }
}
