// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC721Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {Test, Vm} from "forge-std/Test.sol";

import {PromusAgentNFT} from "../../src/PromusAgentNFT.sol";
import {TransferValidityProof} from "../../src/interfaces/IERC7857.sol";
import {Agent, Cause, IPromusAgentNFT, Setup} from "../../src/interfaces/IPromusAgentNFT.sol";
import {Terms} from "../../src/libraries/HandoverSignatures.sol";

/// @dev The data of a `HeadsChanged`.
struct Change {
    uint64 version;
    uint64 epoch;
    uint64 tenure;
    bytes32 keystore;
    bytes32 agentHead;
    bytes32 userHead;
    uint64 previousBlock;
    Cause cause;
}

/// @dev Builds arguments as a client would, sharing no code with the contract.
abstract contract Client is Test {
    bytes32 internal constant BUNDLE = "bundle";
    uint64 internal constant DEADLINE = 1 days;

    PromusAgentNFT internal nft;

    /// @dev Every field follows from the writer, so two writers' setups differ throughout.
    function setupFor(address writer) internal pure returns (Setup memory) {
        return Setup({
            keystore: keccak256(abi.encode("keystore", writer)),
            agentHead: keccak256(abi.encode("agent", writer)),
            userHead: keccak256(abi.encode("user", writer)),
            writer: writer,
            inboxKey: abi.encodePacked(hex"02", keccak256(abi.encode("inbox", writer))),
            activeHost: keccak256(abi.encode("host", writer))
        });
    }

    function termsFor(uint256 agentId, address to, bool clone)
        internal
        view
        returns (Terms memory)
    {
        return Terms(agentId, nft.epochOf(agentId), to, clone, DEADLINE, "salt");
    }

    function prove(Terms memory terms, uint256 ownerKey, uint256 receiverKey)
        internal
        view
        returns (TransferValidityProof[] memory proofs)
    {
        bytes32 head = nft.agentOf(terms.agentId).agentHead;
        bytes32 digest = handoverDigest(terms, head);
        proofs = new TransferValidityProof[](1);
        proofs[0].ownershipProof.oldDataHash = head;
        proofs[0].ownershipProof.newDataHash = BUNDLE;
        proofs[0].ownershipProof.sealedKey = "sealed key";
        proofs[0].ownershipProof.encryptedPubKey = "receiver key";
        proofs[0].ownershipProof.proof = sign(ownerKey, digest);
        proofs[0].accessProof.oldDataHash = head;
        proofs[0].accessProof.newDataHash = BUNDLE;
        proofs[0].accessProof.encryptedPubKey = "receiver key";
        proofs[0].accessProof.proof = sign(receiverKey, digest);
        setTerms(proofs, terms);
    }

    function setTerms(TransferValidityProof[] memory proofs, Terms memory terms) internal pure {
        proofs[0].ownershipProof.nonce = abi.encode(terms);
        proofs[0].accessProof.nonce = abi.encode(terms);
    }

    function handoverDigest(Terms memory terms, bytes32 head) private view returns (bytes32) {
        Eip712Cheats cheats = Eip712Cheats(address(vm));
        bytes32 domain = cheats.eip712HashStruct(
            "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)",
            abi.encode(Domain("PromusAgentNFT", "1", block.chainid, address(nft)))
        );
        bytes32 message = cheats.eip712HashStruct(
            "Handover(uint256 agentId,uint64 epoch,address to,bool clone,uint64 deadline,"
            "bytes32 salt,bytes32 agentHead,bytes32 bundleDigest,bytes receiverKey,bytes sealedKey)",
            abi.encode(Handover(terms, head, BUNDLE, "receiver key", "sealed key"))
        );
        return keccak256(abi.encodePacked(hex"1901", domain, message));
    }

    function sign(uint256 key, bytes32 digest) private pure returns (bytes memory) {
        (uint8 v, bytes32 r, bytes32 s) = vm.sign(key, digest);
        return abi.encodePacked(r, s, v);
    }

    /// @dev The token's `HeadsChanged` events since `vm.recordLogs`.
    function recordedChanges(uint256 agentId) internal returns (Change[] memory changes) {
        Vm.Log[] memory logs = vm.getRecordedLogs();
        changes = new Change[](logs.length);
        uint256 count;
        for (uint256 i = 0; i < logs.length; ++i) {
            if (logs[i].topics[0] != IPromusAgentNFT.HeadsChanged.selector) continue;
            if (uint256(logs[i].topics[1]) != agentId) continue;
            changes[count++] = abi.decode(logs[i].data, (Change));
        }
        assembly {
            mstore(changes, count)
        }
    }

    function assertUnclaimed(uint256 agentId) internal view {
        Agent memory agent = nft.agentOf(agentId);
        assertEq(agent.keystore, 0, "keystore");
        assertEq(agent.userHead, 0, "user head");
        assertEq(agent.writer, address(0), "writer");
        assertEq(agent.inboxKey, "", "inbox key");
        assertEq(agent.activeHost, 0, "active host");
    }

    function assertInstalled(uint256 agentId, Setup memory setup) internal view {
        Agent memory agent = nft.agentOf(agentId);
        assertEq(agent.keystore, setup.keystore, "keystore");
        assertEq(agent.agentHead, setup.agentHead, "agent head");
        assertEq(agent.userHead, setup.userHead, "user head");
        assertEq(agent.writer, setup.writer, "writer");
        assertEq(agent.inboxKey, setup.inboxKey, "inbox key");
        assertEq(agent.activeHost, setup.activeHost, "active host");
        assertEq(agent.lastClaimant, address(0), "last claimant");
    }
}

/// @dev Alice owns token `id`, whose wallet is `writer`.
abstract contract MintedAgent is Client, IERC721Errors {
    uint256 internal constant ALICE_KEY = 0xA11CE;
    uint256 internal constant BOB_KEY = 0xB0B;
    uint256 internal constant CAROL_KEY = 0xCA201;
    uint256 internal constant WRITER_KEY = 0x3217E2;

    address internal alice = vm.addr(ALICE_KEY);
    address internal bob = vm.addr(BOB_KEY);
    address internal carol = vm.addr(CAROL_KEY);
    address internal writer = vm.addr(WRITER_KEY);
    address internal newWriter = makeAddr("new writer");

    uint256 internal id;
    bytes32 internal keystore = setupFor(writer).keystore;
    bytes32 internal agentHead = setupFor(writer).agentHead;
    bytes32 internal userHead = setupFor(writer).userHead;

    function setUp() public virtual {
        nft = new PromusAgentNFT();
        vm.deal(alice, 10 ether);
        vm.deal(bob, 10 ether);
        id = mintAs(alice, "first", writer);
    }

    function mintAs(address owner, bytes32 salt, address wallet) internal returns (uint256) {
        vm.prank(owner);
        return nft.mint(salt, setupFor(wallet));
    }

    function transfer(address from, address to) internal {
        vm.prank(from);
        nft.transferFrom(from, to, id);
    }

    function rekeyAs(address owner, address wallet) internal {
        vm.prank(owner);
        nft.rekey(id, setupFor(wallet));
    }

    function offerAs(address from, address to) internal returns (bytes32) {
        vm.prank(from);
        return nft.offer(id, to, BUNDLE, DEADLINE);
    }

    function acceptAs(address receiver, bytes32 offerId) internal {
        vm.prank(receiver);
        nft.accept(id, offerId, setupFor(newWriter));
    }

    function expectError(bytes4 selector, uint256 value) internal {
        vm.expectRevert(abi.encodeWithSelector(selector, value));
    }

    function expectError(bytes4 selector, bytes32 value) internal {
        vm.expectRevert(abi.encodeWithSelector(selector, value));
    }

    function expectError(bytes4 selector, address account) internal {
        vm.expectRevert(abi.encodeWithSelector(selector, account));
    }

    /// @dev For the errors that name token `id` and a caller.
    function expectRefusal(bytes4 selector, address caller) internal {
        vm.expectRevert(abi.encodeWithSelector(selector, id, caller));
    }

    function expectNoApproval(address caller, uint256 agentId) internal {
        vm.expectRevert(
            abi.encodeWithSelector(ERC721InsufficientApproval.selector, caller, agentId)
        );
    }

    function assertCounters(uint64 version, uint64 epoch, uint64 tenure) internal view {
        Agent memory agent = nft.agentOf(id);
        assertEq(agent.version, version, "version");
        assertEq(agent.epoch, epoch, "epoch");
        assertEq(agent.tenure, tenure, "tenure");
    }
}

struct Domain {
    string name;
    string version;
    uint256 chainId;
    address verifyingContract;
}

struct Handover {
    Terms terms;
    bytes32 agentHead;
    bytes32 bundleDigest;
    bytes receiverKey;
    bytes sealedKey;
}

/// @dev Foundry's own EIP-712 encoder, which the installed forge-std is too old to declare.
interface Eip712Cheats {
    function eip712HashStruct(string calldata definition, bytes calldata encoded)
        external
        pure
        returns (bytes32);
}
