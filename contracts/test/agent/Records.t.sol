// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Cause, IPromusAgentNFT as INFT, Setup} from "../../src/interfaces/IPromusAgentNFT.sol";
import {IArbSys} from "../../src/libraries/ChainHeight.sol";
import {Change, MintedAgent} from "./Fixtures.sol";

contract WritesTest is MintedAgent {
    function test_writerAndOwnerAdvanceHeads() public {
        vm.prank(writer);
        nft.advanceHeads(id, agentHead, userHead, "a2", "u2");
        vm.prank(alice);
        nft.advanceHeads(id, "a2", "u2", "a2", "u3");

        assertEq(nft.agentOf(id).agentHead, "a2");
        assertEq(nft.agentOf(id).userHead, "u3");
        assertCounters({version: 3, epoch: 1, tenure: 1});
    }

    function testFuzz_eitherStaleHeadIsRefusedWithBothCurrentOnes(bytes32 stale, bool agentSide)
        public
    {
        vm.assume(stale != agentHead && stale != userHead);
        vm.expectRevert(abi.encodeWithSelector(INFT.StaleHeads.selector, agentHead, userHead));
        vm.prank(writer);
        nft.advanceHeads(id, agentSide ? stale : agentHead, agentSide ? userHead : stale, "a", "u");
    }

    function test_advanceMustChangeAHeadAndEraseNone() public {
        vm.startPrank(writer);
        vm.expectRevert(INFT.HeadsUnchanged.selector);
        nft.advanceHeads(id, agentHead, userHead, agentHead, userHead);
        vm.expectRevert(INFT.EmptyDigest.selector);
        nft.advanceHeads(id, agentHead, userHead, 0, "u2");
        vm.expectRevert(INFT.EmptyDigest.selector);
        nft.advanceHeads(id, agentHead, userHead, "a2", 0);
    }

    function test_anEmptyHeadMayStayEmpty() public {
        Setup memory setup = setupFor(writer);
        setup.userHead = 0;
        vm.startPrank(alice);
        nft.rekey(id, setup);
        nft.advanceHeads(id, agentHead, 0, "a2", 0);
        assertEq(nft.agentOf(id).agentHead, "a2");
    }

    function testFuzz_nobodyElseWritesEvenWithAnApproval(address caller) public {
        vm.assume(caller != alice && caller != writer && caller != address(0));
        vm.startPrank(alice);
        nft.setApprovalForAll(caller, true);
        nft.authorizeUsage(id, caller);

        vm.startPrank(caller);
        expectRefusal(INFT.NotWriter.selector, caller);
        nft.advanceHeads(id, agentHead, userHead, "a2", "u2");
        expectRefusal(INFT.NotWriter.selector, caller);
        nft.setActiveHost(id, "host");
        expectRefusal(INFT.NotOwner.selector, caller);
        nft.setKeystore(id, keystore, "k2");
        expectRefusal(INFT.NotOwner.selector, caller);
        nft.rekey(id, setupFor(newWriter));
        assertFalse(nft.speaksFor(id, caller));
    }

    function test_writerAndOwnerNameTheActiveHost() public {
        vm.expectEmit();
        emit INFT.ActiveHostSet(id, "laptop");
        vm.prank(writer);
        nft.setActiveHost(id, "laptop");
        assertEq(nft.agentOf(id).activeHost, "laptop");

        vm.prank(alice);
        nft.setActiveHost(id, 0);
        assertEq(nft.agentOf(id).activeHost, 0);
        assertCounters({version: 1, epoch: 1, tenure: 1});
    }

    function test_setKeystoreComparesAndKeepsTheCounters() public {
        vm.startPrank(alice);
        vm.expectEmit();
        emit INFT.KeystoreSet(id, "k2");
        nft.setKeystore(id, keystore, "k2");

        expectError(INFT.StaleKeystore.selector, bytes32("k2"));
        nft.setKeystore(id, keystore, "k3");
        vm.expectRevert(INFT.EmptyDigest.selector);
        nft.setKeystore(id, "k2", 0);
        assertCounters({version: 1, epoch: 1, tenure: 1});
    }

    function test_rekeyOverridesAThiefAndLocksThemOut() public {
        vm.prank(writer);
        nft.advanceHeads(id, agentHead, userHead, "junk", "junk");

        Setup memory setup = setupFor(newWriter);
        vm.expectEmit();
        emit INFT.KeysInstalled(id, newWriter, 2, setup.inboxKey);
        vm.prank(alice);
        nft.rekey{value: 1 ether}(id, setup);

        assertInstalled(id, setup);
        assertCounters({version: 3, epoch: 2, tenure: 1});
        assertEq(newWriter.balance, 1 ether);
        assertTrue(nft.speaksFor(id, newWriter));
        assertFalse(nft.speaksFor(id, writer));
        expectRefusal(INFT.NotWriter.selector, writer);
        vm.prank(writer);
        nft.advanceHeads(id, setup.agentHead, setup.userHead, "junk", "junk");
    }
}

contract HistoryTest is MintedAgent {
    address private constant ARB_SYS = address(100);

    function test_eachChangeLogsOnceAndPointsToTheBlockBefore() public {
        vm.recordLogs();
        vm.roll(10);
        id = mintAs(alice, "second", writer);
        vm.roll(20);
        vm.prank(writer);
        nft.advanceHeads(id, agentHead, userHead, "a2", "u2");
        rekeyAs(alice, writer);
        vm.roll(30);
        acceptAs(bob, offerAs(alice, bob));
        vm.roll(40);
        transfer(bob, carol);

        Setup memory bobs = setupFor(newWriter);
        Change[] memory expected = new Change[](5);
        expected[0] = Change(1, 1, 1, keystore, agentHead, userHead, 0, Cause.Mint);
        expected[1] = Change(2, 1, 1, keystore, "a2", "u2", 10, Cause.Advance);
        expected[2] = Change(3, 2, 1, keystore, agentHead, userHead, 20, Cause.Rekey);
        expected[3] =
            Change(4, 3, 2, bobs.keystore, bobs.agentHead, bobs.userHead, 20, Cause.Accept);
        expected[4] = Change(5, 4, 3, 0, bobs.agentHead, 0, 30, Cause.Transfer);
        assertEq(abi.encode(recordedChanges(id)), abi.encode(expected));
        assertEq(nft.agentOf(id).changedAtBlock, 40);
    }

    function test_arbitrumsOwnHeightIsUsedWhereItExists() public {
        vm.mockCall(ARB_SYS, abi.encodeCall(IArbSys.arbBlockNumber, ()), abi.encode(400_000_000));
        assertEq(blockOfNextChange(), 400_000_000);
    }

    function test_anythingElseAtThatAddressIsIgnored() public {
        vm.roll(77);
        bytes memory query = abi.encodeCall(IArbSys.arbBlockNumber, ());
        vm.mockCall(ARB_SYS, query, hex"01");
        assertEq(blockOfNextChange(), 77);
        vm.mockCall(ARB_SYS, query, abi.encode(type(uint256).max));
        assertEq(blockOfNextChange(), 77);
        vm.mockCallRevert(ARB_SYS, query, abi.encode(5));
        assertEq(blockOfNextChange(), 77);
    }

    /// @dev A local fork of Arbitrum has the precompile's placeholder code, which burns all gas.
    function test_aGasBurnerAtThatAddressCostsLittle() public {
        vm.roll(77);
        vm.etch(ARB_SYS, hex"fe");
        vm.prank(writer);
        nft.advanceHeads(id, agentHead, userHead, "a2", "u2");
        assertLt(vm.lastCallGas().gasTotalUsed, 80_000);
        assertEq(nft.agentOf(id).changedAtBlock, 77);
    }

    function blockOfNextChange() private returns (uint64) {
        rekeyAs(alice, writer);
        return nft.agentOf(id).changedAtBlock;
    }
}
