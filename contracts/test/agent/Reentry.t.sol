// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC721Receiver} from "@openzeppelin/contracts/token/ERC721/IERC721Receiver.sol";

import {Cause, IPromusAgentNFT as INFT} from "../../src/interfaces/IPromusAgentNFT.sol";
import {Change, MintedAgent} from "./Fixtures.sol";

/// @dev Makes one call back into the contract when it is paid or sent a token.
contract Reentrant is IERC721Receiver {
    bytes private _call;
    bytes public answer;

    constructor(bytes memory call) {
        _call = call;
    }

    receive() external payable {
        (, answer) = msg.sender.call(_call);
    }

    function onERC721Received(address, address, uint256, bytes calldata) external returns (bytes4) {
        (, answer) = msg.sender.call(_call);
        return this.onERC721Received.selector;
    }
}

contract ReentryTest is MintedAgent {
    function test_aMintFromInsideAMintGetsTheNextId() public {
        Reentrant wallet = new Reentrant(abi.encodeCall(nft.mint, ("salt", setupFor(newWriter))));
        vm.prank(bob);
        uint256 outer = nft.mint{value: 1}("salt", setupFor(address(wallet)));

        assertEq(outer, 2);
        assertEq(wallet.answer(), abi.encode(3));
        assertInstalled(2, setupFor(address(wallet)));
        assertInstalled(3, setupFor(newWriter));
    }

    function test_aWriterBeingPaidHasAlreadyLostItsApproval() public {
        Reentrant wallet = new Reentrant(abi.encodeCall(nft.transferFrom, (alice, carol, id)));
        vm.startPrank(alice);
        nft.setApprovalForAll(address(wallet), true);
        nft.rekey{value: 1}(id, setupFor(address(wallet)));

        assertEq(
            wallet.answer(), abi.encodeWithSelector(ERC721InsufficientApproval.selector, wallet, id)
        );
        assertEq(nft.ownerOf(id), alice);
    }

    function test_aWriterBeingPaidFindsTheOfferSpent() public {
        bytes32 offerId = offerAs(alice, bob);
        Reentrant wallet = new Reentrant(abi.encodeCall(nft.accept, (id, offerId, setupFor(carol))));
        vm.prank(bob);
        nft.accept{value: 1}(id, offerId, setupFor(address(wallet)));

        assertEq(wallet.answer(), abi.encodeWithSelector(INFT.NoOffer.selector, id));
    }

    function test_aRekeyFromTheReceiverHookIsLoggedAfterTheTransfer() public {
        Reentrant receiver = new Reentrant(abi.encodeCall(nft.rekey, (id, setupFor(newWriter))));
        vm.recordLogs();
        vm.prank(alice);
        nft.safeTransferFrom(alice, address(receiver), id);

        Change[] memory changes = recordedChanges(id);
        assertEq(abi.encode(changes[0].cause, changes[0].version), abi.encode(Cause.Transfer, 2));
        assertEq(abi.encode(changes[1].cause, changes[1].version), abi.encode(Cause.Rekey, 3));
        assertInstalled(id, setupFor(newWriter));
        assertCounters({version: 3, epoch: 3, tenure: 2});
    }
}
