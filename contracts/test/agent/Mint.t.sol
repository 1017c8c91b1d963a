// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {PromusAgentNFT} from "../../src/PromusAgentNFT.sol";
import {IntelligentData} from "../../src/interfaces/IERC7857.sol";
import {IPromusAgentNFT as INFT, Setup} from "../../src/interfaces/IPromusAgentNFT.sol";
import {MintedAgent} from "./Fixtures.sol";

contract RefusesEther {}

/// @dev A writer that reads its token while it is being paid.
contract WatchfulWriter {
    address public writerSeen;

    receive() external payable {
        PromusAgentNFT nft = PromusAgentNFT(msg.sender);
        writerSeen = nft.writerOf(nft.totalSupply());
    }
}

contract MintTest is MintedAgent {
    function test_mintInstallsEverything() public view {
        assertEq(id, 1);
        assertEq(nft.agentOf(id).owner, alice);
        assertInstalled(id, setupFor(writer));
        assertCounters({version: 1, epoch: 1, tenure: 1});
    }

    function testFuzz_mintStoresAnySetupAndForwardsAllValue(
        bytes32[4] memory words,
        bytes32 keyX,
        bool oddKey,
        uint96 value
    ) public {
        vm.assume(words[0] != 0);
        bytes memory inboxKey = abi.encodePacked(uint8(oddKey ? 3 : 2), keyX);
        Setup memory setup = Setup(words[0], words[1], words[2], newWriter, inboxKey, words[3]);

        hoax(bob, value);
        uint256 minted = nft.mint{value: value}("first", setup);

        assertInstalled(minted, setup);
        assertEq(newWriter.balance, value);
        assertEq(address(nft).balance, 0);
    }

    function test_saltWorksOncePerMinterEvenAfterATransfer() public {
        transfer(alice, bob);
        expectError(INFT.AlreadyMinted.selector, id);
        mintAs(alice, "first", newWriter);

        assertEq(nft.tokenOf(alice, "first"), id);
        assertEq(nft.tokenOf(bob, "first"), 0);
        assertEq(mintAs(bob, "first", newWriter), 2);
    }

    function test_mintRefusesAnEmptyKeystore() public {
        Setup memory setup = setupFor(newWriter);
        setup.keystore = 0;
        vm.expectRevert(INFT.EmptyDigest.selector);
        nft.mint("salt", setup);
    }

    function test_mintRefusesAMalformedInboxKey() public {
        bytes[5] memory keys = [
            bytes(""),
            abi.encodePacked(hex"02", bytes31("short")),
            abi.encodePacked(hex"02", BUNDLE, hex"00"),
            abi.encodePacked(hex"04", BUNDLE),
            abi.encodePacked(hex"04", BUNDLE, BUNDLE)
        ];
        Setup memory setup = setupFor(newWriter);
        for (uint256 i = 0; i < keys.length; ++i) {
            setup.inboxKey = keys[i];
            vm.expectRevert(INFT.InvalidInboxKey.selector);
            nft.mint("salt", setup);
        }
    }

    function test_mintFailsWholeWhenTheWriterRefusesItsGasMoney() public {
        address wallet = address(new RefusesEther());
        expectError(INFT.FundingFailed.selector, wallet);
        vm.prank(bob);
        nft.mint{value: 1}("salt", setupFor(wallet));
        assertEq(nft.tokenOf(bob, "salt"), 0);
    }

    function test_writerIsPaidOnlyOnceTheTokenIsComplete() public {
        WatchfulWriter wallet = new WatchfulWriter();
        vm.prank(bob);
        nft.mint{value: 1}("salt", setupFor(address(wallet)));
        assertEq(wallet.writerSeen(), address(wallet));
    }

    function test_tokensOfFollowsTransfers() public {
        uint256 second = mintAs(alice, "second", newWriter);
        assertEq(abi.encodePacked(nft.tokensOf(alice)), abi.encodePacked(id, second));

        transfer(alice, bob);
        assertEq(abi.encodePacked(nft.tokensOf(alice)), abi.encodePacked(second));
        assertEq(abi.encodePacked(nft.tokensOf(bob)), abi.encodePacked(id));
        assertEq(nft.tokensOf(carol).length, 0);
    }

    function test_intelligentDataListsTheSlotsInOrder() public view {
        IntelligentData[] memory expected = new IntelligentData[](3);
        expected[0] = IntelligentData("keystore", keystore);
        expected[1] = IntelligentData("agent", agentHead);
        expected[2] = IntelligentData("user", userHead);
        assertEq(abi.encode(nft.intelligentDataOf(id)), abi.encode(expected));
    }

    function test_tokenUriIsInlineJson() public view {
        string memory json = '{"name":"Promus Agent #1","description":"An AI agent with encrypted '
            'memory. A transfer moves this token alone; the memory follows only through a handover."}';
        assertEq(vm.parseJsonString(json, ".name"), "Promus Agent #1");
        assertEq(
            nft.tokenURI(id), string.concat("data:application/json;base64,", vm.toBase64(json))
        );
    }

    function test_viewsRefuseAnUnknownToken() public {
        bytes4[9] memory views = [
            nft.agentOf.selector,
            nft.writerOf.selector,
            nft.epochOf.selector,
            nft.tenureOf.selector,
            nft.offerOf.selector,
            nft.hasOpenOffer.selector,
            nft.intelligentDataOf.selector,
            nft.authorizedUsersOf.selector,
            nft.tokenURI.selector
        ];
        for (uint256 i = 0; i < views.length; ++i) {
            (bool ok, bytes memory answer) = address(nft).call(abi.encodeWithSelector(views[i], 2));
            assertFalse(ok);
            assertEq(answer, abi.encodeWithSelector(ERC721NonexistentToken.selector, 2));
        }
        assertFalse(nft.speaksFor(2, address(0)));
    }

    function test_supportsItsInterfaces() public view {
        assertTrue(nft.supportsInterface(0x01ffc9a7), "ERC-165");
        assertTrue(nft.supportsInterface(0x80ac58cd), "ERC-721");
        assertTrue(nft.supportsInterface(0x5b5e139f), "ERC-721 metadata");
        assertTrue(nft.supportsInterface(0x780e9d63), "ERC-721 enumeration");
        assertTrue(nft.supportsInterface(type(INFT).interfaceId), "Promus");
        assertTrue(
            nft.supportsInterface(
                nft.name.selector ^ nft.symbol.selector ^ nft.intelligentDataOf.selector
            ),
            "ERC-7857 metadata"
        );
        assertFalse(nft.supportsInterface(0xffffffff));
    }

    function test_deployedCodeAloneIsTheWholeContract() public {
        address copy = makeAddr("copy");
        vm.etch(copy, type(PromusAgentNFT).runtimeCode);
        assertEq(copy.code, address(nft).code);

        nft = PromusAgentNFT(copy);
        assertEq(nft.name(), "Promus Agent");
        assertEq(nft.symbol(), "PROMUS");
        assertEq(mintAs(alice, "first", writer), 1);
    }
}
