// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {PromusAgentNFT} from "../../src/PromusAgentNFT.sol";
import {TransferValidityProof} from "../../src/interfaces/IERC7857.sol";
import {Agent, Offer, Setup} from "../../src/interfaces/IPromusAgentNFT.sol";
import {Change, Client} from "./Fixtures.sol";

/// @dev Makes random calls from a few accounts, each of which comes to play every role. The
/// contract may refuse any call; after each, the rules that compare two states are asserted.
contract Crowd is Client {
    uint256 private constant ACCOUNTS = 6;
    uint256 private constant MAX_TOKENS = 4;

    uint256 private id;
    address private caller;
    Agent private before;

    mapping(uint256 agentId => address[]) private _owners;

    modifier step(uint256 seed) {
        begin(seed);
        _;
    }

    constructor(PromusAgentNFT target) {
        nft = target;
        for (uint256 i = 0; i < 2; ++i) {
            vm.prank(account(i));
            _owners[nft.mint("first", setupFor(account(i + 2)))].push(account(i));
        }
    }

    function ownersOf(uint256 agentId) external view returns (address[] memory) {
        return _owners[agentId];
    }

    function advanceHeads(uint256 seed, bytes32 agentHead, bytes32 userHead) external step(seed) {
        attempt(
            abi.encodeCall(
                nft.advanceHeads, (id, before.agentHead, before.userHead, agentHead, userHead)
            )
        );
    }

    function setActiveHost(uint256 seed, bytes32 host) external step(seed) {
        attempt(abi.encodeCall(nft.setActiveHost, (id, host)));
    }

    function setKeystore(uint256 seed, bytes32 next) external step(seed) {
        attempt(abi.encodeCall(nft.setKeystore, (id, before.keystore, next)));
    }

    function rekey(uint256 seed, uint256 writer) external step(seed) {
        attempt(abi.encodeCall(nft.rekey, (id, setupFor(account(writer)))));
    }

    function approve(uint256 seed, uint256 to) external step(seed) {
        attempt(abi.encodeCall(nft.approve, (account(to), id)));
    }

    function setApprovalForAll(uint256 seed, uint256 to, bool approved) external step(seed) {
        attempt(abi.encodeCall(nft.setApprovalForAll, (account(to), approved)));
    }

    function delegateAccess(uint256 seed, uint256 to) external step(seed) {
        attempt(abi.encodeCall(nft.delegateAccess, (account(to))));
    }

    function authorizeUsage(uint256 seed, uint256 user) external step(seed) {
        attempt(abi.encodeCall(nft.authorizeUsage, (id, account(user))));
    }

    function offer(uint256 seed, uint256 to) external step(seed) {
        address receiver = caller == before.lastClaimant ? before.owner : account(to);
        attempt(abi.encodeCall(nft.offer, (id, receiver, BUNDLE, DEADLINE)));
    }

    function cancelOffer(uint256 seed) external step(seed) {
        attempt(abi.encodeCall(nft.cancelOffer, (id)));
    }

    function accept(uint256 seed, uint256 writer, bool byReceiver) external step(seed) {
        Offer memory open = nft.offerOf(id);
        if (byReceiver && open.to != address(0)) caller = open.to;
        Setup memory setup = setupFor(account(writer));
        if (!attempt(abi.encodeCall(nft.accept, (id, open.id, setup)))) return;

        assertEq(nft.ownerOf(id), open.to, "only the receiver accepts");
        assertTrue(open.from == before.owner || open.to == before.owner, "only an owner gives");
        assertInstalled(id, setup);
    }

    function transferFrom(uint256 seed, uint256 to) external step(seed) {
        if (!attempt(abi.encodeCall(nft.transferFrom, (before.owner, account(to), id)))) return;
        assertTransferCleared();
        assertEq(nft.offerOf(id).id, 0, "offer");
    }

    function iTransfer(uint256 seed, uint256 to) external step(seed) {
        if (!attempt(abi.encodeCall(nft.iTransfer, (account(to), id, agreed(to, false))))) return;
        assertTransferCleared();
        assertEq(nft.offerOf(id).to, account(to), "offer");
    }

    function iClone(uint256 seed, uint256 to) external step(seed) {
        if (nft.totalSupply() == MAX_TOKENS) return;
        if (!attempt(abi.encodeCall(nft.iClone, (account(to), id, agreed(to, true))))) return;
        assertUnclaimed(nft.totalSupply());
        _owners[nft.totalSupply()].push(account(to));
    }

    /// @dev Favours the owner, or few calls would succeed, and the writer, whose limits matter most.
    function begin(uint256 seed) private {
        seed = uint256(keccak256(abi.encode(seed)));
        id = 1 + seed % nft.totalSupply();
        before = nft.agentOf(id);
        uint256 role = (seed >> 64) % 4;
        if (role < 2) caller = before.owner;
        else if (role == 2 && before.writer != address(0)) caller = before.writer;
        else caller = account(seed >> 128);
    }

    function attempt(bytes memory call) private returns (bool succeeded) {
        vm.recordLogs();
        vm.prank(caller);
        (succeeded,) = address(nft).call(call);
        if (!succeeded) return false;

        Agent memory agent = nft.agentOf(id);
        if (agent.tenure != before.tenure) _owners[id].push(agent.owner);
        if (caller == before.writer) assertWriterKeptToItsRole(agent);
        assertCountersOnlyRise(agent);
        assertChangeLoggedOnce(agent);
        vm.roll(block.number + 1);
    }

    function assertWriterKeptToItsRole(Agent memory agent) private view {
        assertEq(agent.owner, before.owner, "the writer moved the token");
        assertEq(agent.keystore, before.keystore, "the writer touched the keystore");
        assertEq(agent.epoch, before.epoch, "the writer began an epoch");
    }

    function assertCountersOnlyRise(Agent memory agent) private view {
        // A counter that fell would underflow here.
        uint64 versions = agent.version - before.version;
        uint64 epochs = agent.epoch - before.epoch;
        uint64 tenures = agent.tenure - before.tenure;
        assertTrue(tenures <= epochs && epochs <= versions && versions <= 1, "counters");

        if (agent.owner != before.owner) assertEq(tenures, 1, "a new owner begins a tenure");
        if (agent.writer != before.writer) assertEq(epochs, 1, "a new writer begins an epoch");
        if (agent.agentHead != before.agentHead || agent.userHead != before.userHead) {
            assertEq(versions, 1, "a new head is a new version");
        }
        if (tenures == 1) assertEq(nft.authorizedUsersOf(id).length, 0, "users");
    }

    function assertChangeLoggedOnce(Agent memory agent) private {
        Change[] memory changes = recordedChanges(id);
        assertEq(changes.length, agent.version - before.version, "events");
        if (changes.length == 0) return;

        Change memory expected = Change(
            agent.version,
            agent.epoch,
            agent.tenure,
            agent.keystore,
            agent.agentHead,
            agent.userHead,
            before.changedAtBlock,
            changes[0].cause
        );
        assertEq(abi.encode(changes[0]), abi.encode(expected), "event");
        assertEq(agent.changedAtBlock, block.number, "block");
    }

    function assertTransferCleared() private view {
        assertUnclaimed(id);
        assertEq(nft.tenureOf(id), before.tenure + 1, "tenure");
        assertEq(nft.agentOf(id).agentHead, before.agentHead, "the agent head travels");
    }

    function agreed(uint256 to, bool clone) private view returns (TransferValidityProof[] memory) {
        uint256 owner = 0;
        while (account(owner) != before.owner) ++owner;
        return prove(termsFor(id, account(to), clone), key(owner), key(to));
    }

    function account(uint256 index) private pure returns (address) {
        return vm.addr(key(index));
    }

    function key(uint256 index) private pure returns (uint256) {
        return 1 + index % ACCOUNTS;
    }
}

contract InvariantsTest is Client {
    Crowd private crowd;

    function setUp() public {
        nft = new PromusAgentNFT();
        crowd = new Crowd(nft);
        targetContract(address(crowd));
    }

    function invariant_noWriterHasPowerOverItsOwnersTokens() public view {
        for (uint256 id = 1; id <= nft.totalSupply(); ++id) {
            Agent memory agent = nft.agentOf(id);
            if (agent.writer == address(0)) continue;
            assertNotEq(agent.writer, agent.owner);
            assertNotEq(agent.writer, nft.offerOf(id).to);
            assertNotEq(agent.writer, nft.getDelegateAccess(agent.owner));
            assertFalse(nft.isApprovedForAll(agent.owner, agent.writer));
            uint256[] memory owned = nft.tokensOf(agent.owner);
            for (uint256 i = 0; i < owned.length; ++i) {
                assertNotEq(agent.writer, nft.getApproved(owned[i]));
            }
        }
    }

    function invariant_aTokenIsWhollyClaimedOrWhollyUnclaimed() public view {
        for (uint256 id = 1; id <= nft.totalSupply(); ++id) {
            Agent memory agent = nft.agentOf(id);
            if (agent.writer == address(0)) {
                assertUnclaimed(id);
                assertNotEq(agent.lastClaimant, address(0));
            } else {
                assertNotEq(agent.keystore, 0);
                assertEq(agent.inboxKey.length, 33);
                assertEq(agent.lastClaimant, address(0));
            }
        }
    }

    function invariant_everyTenureKeepsItsOwner() public view {
        for (uint256 id = 1; id <= nft.totalSupply(); ++id) {
            address[] memory owners = crowd.ownersOf(id);
            assertEq(nft.tenureOf(id), owners.length);
            for (uint64 i = 0; i < owners.length; ++i) {
                assertEq(nft.ownerOfTenure(id, i + 1), owners[i]);
            }
        }
    }
}
