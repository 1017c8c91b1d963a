// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Test} from "forge-std/Test.sol";

import {AgentAware} from "../../src/AgentAware.sol";
import {PromusAgentNFT} from "../../src/PromusAgentNFT.sol";
import {PromusMarket} from "../../src/PromusMarket.sol";
import {Setup} from "../../src/interfaces/IPromusAgentNFT.sol";
import {JobList, JobState, JobTerms, Party} from "../../src/interfaces/IPromusMarket.sol";
import {QuirkyToken} from "./Assets.sol";

struct Actor {
    uint64 id;
    address owner;
    address writer;
}

/// @dev Three agents on an NFT that is deployed by CREATE2, as on a real chain.
abstract contract ThreeAgents is Test {
    PromusAgentNFT internal nft;
    Actor internal buyer;
    Actor internal provider;
    Actor internal steward;
    address internal stranger = makeAddr("stranger");
    address internal newWriter = makeAddr("new writer");

    function setUp() public virtual {
        nft = PromusAgentNFT(deploy("PromusAgentNFT.sol:PromusAgentNFT"));
        buyer = mint("buyer");
        provider = mint("provider");
        steward = mint("steward");
    }

    function deploy(string memory artifact) internal returns (address) {
        (bool deployed, bytes memory answer) =
            CREATE2_FACTORY.call(bytes.concat(bytes32(0), vm.getCode(artifact)));
        assertTrue(deployed, artifact);
        return address(bytes20(answer));
    }

    function mint(string memory name) internal returns (Actor memory actor) {
        actor.owner = makeAddr(string.concat(name, "'s owner"));
        actor.writer = makeAddr(string.concat(name, "'s writer"));
        vm.prank(actor.owner);
        actor.id = uint64(nft.mint(0, setupFor(actor.writer)));
    }

    function rekey(Actor memory actor, address writer) internal {
        vm.prank(nft.ownerOf(actor.id));
        nft.rekey(actor.id, setupFor(writer));
    }

    /// @dev To `stranger`, leaving the token unclaimed.
    function sell(Actor memory actor) internal {
        vm.prank(actor.owner);
        nft.transferFrom(actor.owner, stranger, actor.id);
    }

    function setupFor(address writer) internal pure returns (Setup memory) {
        return Setup("keystore", 0, 0, writer, inboxKeyOf(writer), 0);
    }

    function inboxKeyOf(address writer) internal pure returns (bytes memory) {
        return abi.encodePacked(hex"03", keccak256(abi.encode(writer)));
    }

    function noise(uint256 size) internal pure returns (bytes memory data) {
        data = new bytes(size);
        for (uint256 i = 0; i < size; ++i) {
            data[i] = bytes1(uint8(i % 255 + 1));
        }
    }

    function expectError(bytes4 selector, uint256 value) internal {
        vm.expectRevert(abi.encodeWithSelector(selector, value));
    }

    function expectError(bytes4 selector, uint256 first, uint256 second) internal {
        vm.expectRevert(abi.encodeWithSelector(selector, first, second));
    }

    /// @dev The next call comes from `caller`, and is refused for not speaking for `actor`.
    function refuse(address caller, Actor memory actor) internal {
        expectError(AgentAware.NotSpeaker.selector, actor.id, uint160(caller));
        vm.prank(caller);
    }
}

/// @dev A market, and `terms` for a job that a test may change before funding it.
abstract contract OpenMarket is ThreeAgents {
    address internal constant ETH = address(0);
    bytes32 internal constant RESULT = "result";
    bytes internal constant BRIEF = "sealed brief";

    PromusMarket internal market;
    QuirkyToken internal token;
    JobTerms internal terms;

    function setUp() public virtual override {
        super.setUp();
        // plant_bugs.py names a faulty market here.
        string memory artifact = "PromusMarket.sol:PromusMarket";
        market = PromusMarket(deploy(vm.envOr("MARKET_ARTIFACT", artifact)));
        token = QuirkyToken(deploy("Assets.sol:QuirkyToken"));
        endow(buyer.writer);

        vm.warp(1_800_000_000);
        terms.buyerId = buyer.id;
        terms.providerId = provider.id;
        terms.providerEpoch = 1;
        terms.steward = first(steward);
        terms.amount = 1000;
        terms.deliverBy = uint40(block.timestamp + 7 days);
        terms.reviewWindow = 1 days;
        terms.disputeWindow = 7 days;
        terms.fallbackShare = 5000;
    }

    function endow(address wallet) internal {
        vm.deal(wallet, 1 << 160);
        token.mint(wallet, 1 << 160);
        vm.prank(wallet);
        token.approve(address(market), type(uint256).max);
    }

    function fund() internal returns (uint256) {
        vm.prank(buyer.writer);
        return market.createJob{value: terms.asset == ETH ? terms.amount : 0}(terms, BRIEF);
    }

    function jobIn(JobState state) internal returns (uint256 id) {
        id = fund();
        if (state == JobState.Funded) return id;
        vm.prank(provider.writer);
        market.take(id, termsHash());
        if (state == JobState.Taken) return id;
        vm.prank(provider.writer);
        market.markDone(id, RESULT, "");
        if (state == JobState.Done) return id;
        vm.prank(buyer.writer);
        market.dispute(id, "sealed key");
    }

    function settledJob() internal returns (uint256 id) {
        id = jobIn(JobState.Done);
        vm.prank(buyer.writer);
        market.accept(id, RESULT);
    }

    function termsHash() internal view returns (bytes32) {
        return keccak256(abi.encode(terms, BRIEF));
    }

    function passDeadline(uint256 id) internal {
        vm.warp(market.jobOf(id).deadline + 1);
    }

    function first(Actor memory actor) internal pure returns (Party memory) {
        return Party(actor.id, 1);
    }

    function listed(Party memory party, JobList list) internal view returns (uint256[] memory ids) {
        (ids,) = market.openJobsOf(party, list, 0, type(uint256).max);
    }

    function assertEnded(uint256 id, JobState state, uint256 refund, uint256 payout, uint256 fee)
        internal
        view
    {
        assertEq(uint8(market.jobOf(id).state), uint8(state), "state");
        assertEq(market.jobOf(id).payout, payout, "payout");
        assertEq(market.jobOf(id).fee, fee, "fee");
        assertEq(market.creditOf(first(buyer), terms.asset), refund, "buyer's credit");
        assertEq(market.creditOf(first(provider), terms.asset), payout, "provider's credit");
        assertEq(market.creditOf(first(steward), terms.asset), fee, "steward's credit");
    }
}
