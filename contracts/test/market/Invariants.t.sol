// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Test} from "forge-std/Test.sol";

import {Job, JobList, JobState, Party, Side} from "../../src/interfaces/IPromusMarket.sol";
import {QuirkyToken} from "./Assets.sol";
import {Actor, OpenMarket} from "./Fixtures.sol";

/// @dev Makes any call on any job, in turn or out of it, while agents are rekeyed and sold.
contract Trader is OpenMarket {
    uint256 private constant AGENT_COUNT = 3;

    mapping(uint256 jobId => bytes32) private endings;
    mapping(bytes32 partyAndAsset => uint256) private withdrawn;
    uint160 private accountsMade = 0x10000;

    function create(uint256 seed, uint128 amount, uint16 share) external {
        terms.buyerId = uint64(seed % 3 + 1);
        terms.providerId = terms.buyerId % 3 + 1;
        terms.providerEpoch = nft.epochOf(terms.providerId);
        uint64 stewardId = terms.providerId % 3 + 1;
        terms.steward = seed % 5 == 0 ? Party(0, 0) : Party(stewardId, nft.tenureOf(stewardId));
        terms.asset = seed % 2 == 0 ? ETH : address(token);
        terms.amount = amount == 0 ? 1 : amount;
        terms.deliverBy = uint40(block.timestamp + 7 days);
        terms.fallbackShare = share % 10_001;
        buyer.writer = nft.writerOf(terms.buyerId);
        provider.writer = nft.writerOf(terms.providerId);
        endow(buyer.writer);

        bool takesFee = terms.asset != ETH && seed % 7 == 0;
        if (!takesFee) {
            jobIn(JobState(seed % 11 % 4 + 1));
            return;
        }
        token.setQuirk(QuirkyToken.Quirk.FeeFromAmount);
        attempt(buyer.writer, abi.encodeCall(market.createJob, (terms, BRIEF)));
        token.setQuirk(QuirkyToken.Quirk.None);
    }

    function buyerActs(uint256 seed, uint8 action) external {
        if (market.jobCount() == 0) return;
        (uint256 id, Job memory job) = pick(seed);
        bytes[3] memory calls = [
            abi.encodeCall(market.cancel, (id)),
            abi.encodeCall(market.accept, (id, RESULT)),
            abi.encodeCall(market.dispute, (id, "key"))
        ];
        act(id, speaker(job.buyer), calls[action % 3]);
    }

    function providerActs(uint256 seed, uint8 action) external {
        if (market.jobCount() == 0) return;
        (uint256 id, Job memory job) = pick(seed);
        bytes[3] memory calls = [
            abi.encodeCall(market.take, (id, job.termsHash)),
            abi.encodeCall(market.decline, (id)),
            abi.encodeCall(market.markDone, (id, RESULT, ""))
        ];
        act(id, speaker(job.provider), calls[action % 3]);
    }

    function settleDispute(uint256 seed, uint16 share, bool byRuling) external {
        if (market.jobCount() == 0) return;
        (uint256 id, Job memory job) = pick(seed);
        share %= 10_001;
        if (byRuling && job.steward.agentId != 0) {
            address judge = nft.ownerOfTenure(job.steward.agentId, job.steward.tenure);
            act(id, judge, abi.encodeCall(market.rule, (id, share)));
        } else {
            act(
                id, speaker(job.buyer), abi.encodeCall(market.proposeSplit, (id, Side.Buyer, share))
            );
            act(
                id,
                speaker(job.provider),
                abi.encodeCall(market.proposeSplit, (id, Side.Provider, share))
            );
        }
    }

    function waitAndExpire(uint256 seed, uint32 delay) external {
        vm.warp(block.timestamp + delay % 3 days);
        if (market.jobCount() == 0) return;
        (uint256 id,) = pick(seed);
        act(id, stranger, abi.encodeCall(market.expire, (id)));
    }

    function collect(uint256 seed, bool half) external {
        if (market.jobCount() == 0) return;
        (, Job memory job) = pick(seed);
        Party memory party = [job.buyer, job.provider, job.steward][seed % 7 % 3];
        if (party.agentId == 0) return;

        address to = half ? nft.ownerOfTenure(party.agentId, party.tenure) : speaker(party);
        uint256 amount = market.creditOf(party, job.asset) / 2;
        uint256 before = balance(job.asset, to);
        attempt(
            to,
            half
                ? abi.encodeCall(market.withdrawTo, (party, job.asset, to, amount))
                : abi.encodeCall(market.withdraw, (party, job.asset))
        );
        withdrawn[keccak256(abi.encode(party, job.asset))] += balance(job.asset, to) - before;
    }

    function rekeyOrSell(uint256 seed, bool sold) external {
        Actor memory actor;
        actor.id = uint64(seed % AGENT_COUNT + 1);
        if (sold) {
            address seller = nft.ownerOf(actor.id);
            vm.prank(seller);
            nft.transferFrom(seller, address(++accountsMade), actor.id);
        }
        rekey(actor, address(++accountsMade));
    }

    function checkHoldings() external view {
        Job[] memory jobs = allJobs();
        Party[] memory parties = allParties();
        address[2] memory assets = [ETH, address(token)];
        for (uint256 a = 0; a < assets.length; ++a) {
            uint256 owed;
            for (uint256 i = 0; i < jobs.length; ++i) {
                if (isOpen(jobs[i]) && jobs[i].asset == assets[a]) owed += jobs[i].amount;
            }
            for (uint256 i = 0; i < parties.length; ++i) {
                owed += market.creditOf(parties[i], assets[a]);
            }
            assertEq(balance(assets[a], address(market)), owed, "holdings");
        }
    }

    function checkPayments() external view {
        Job[] memory jobs = allJobs();
        Party[] memory parties = allParties();
        for (uint256 i = 0; i < jobs.length; ++i) {
            if (endings[i + 1] == 0) continue;
            assertEq(keccak256(abi.encode(jobs[i])), endings[i + 1], "an ended job changed");
        }
        for (uint256 i = 0; i < parties.length; ++i) {
            checkEarnings(jobs, parties[i], ETH);
            checkEarnings(jobs, parties[i], address(token));
        }
    }

    /// @dev With the token frozen and every party gone, on a copy of the state.
    function checkExits() external {
        uint256 snapshot = vm.snapshotState();
        token.setQuirk(QuirkyToken.Quirk.Reverts);
        vm.warp(block.timestamp + 7 days + 1);
        Job[] memory jobs = allJobs();
        for (uint256 i = 0; i < jobs.length; ++i) {
            if (!isOpen(jobs[i])) continue;
            attempt(stranger, abi.encodeCall(market.expire, (i + 1)));
            assertFalse(isOpen(market.jobOf(i + 1)), "a job cannot end");
        }
        vm.revertToStateAndDelete(snapshot);
    }

    function checkLists() external view {
        Job[] memory jobs = allJobs();
        Party[] memory parties = allParties();
        for (uint256 p = 0; p < parties.length; ++p) {
            // Each list as a set of bits, one for each job id.
            uint256[4] memory expected;
            for (uint256 i = 0; i < jobs.length; ++i) {
                Job memory job = jobs[i];
                if (!isOpen(job)) continue;
                if (same(job.buyer, parties[p])) expected[0] |= 2 << i;
                if (same(job.provider, parties[p])) {
                    expected[job.state == JobState.Funded ? 1 : 2] |= 2 << i;
                }
                if (same(job.steward, parties[p]) && job.state == JobState.Disputed) {
                    expected[3] |= 2 << i;
                }
            }
            for (uint256 list = 0; list < 4; ++list) {
                uint256[] memory ids = listed(parties[p], JobList(list));
                for (uint256 i = 0; i < ids.length; ++i) {
                    expected[list] ^= 1 << ids[i];
                }
                assertEq(expected[list], 0, "list");
            }
        }
    }

    function checkEarnings(Job[] memory jobs, Party memory party, address asset) private view {
        uint256 earned;
        for (uint256 i = 0; i < jobs.length; ++i) {
            Job memory job = jobs[i];
            if (isOpen(job) || job.asset != asset) continue;
            if (same(job.buyer, party)) earned += job.amount - job.payout - job.fee;
            if (same(job.provider, party)) earned += job.payout;
            if (same(job.steward, party)) earned += job.fee;
        }
        uint256 paid = withdrawn[keccak256(abi.encode(party, asset))];
        assertEq(market.creditOf(party, asset) + paid, earned, "earnings");
    }

    function act(uint256 id, address caller, bytes memory data) private {
        attempt(caller, data);
        Job memory job = market.jobOf(id);
        if (!isOpen(job) && endings[id] == 0) endings[id] = keccak256(abi.encode(job));
    }

    function attempt(address caller, bytes memory data) private returns (bool succeeded) {
        vm.prank(caller);
        (succeeded,) = address(market).call(data);
    }

    function pick(uint256 seed) private view returns (uint256 id, Job memory job) {
        id = seed % market.jobCount() + 1;
        job = market.jobOf(id);
    }

    function speaker(Party memory party) private view returns (address) {
        if (party.tenure == nft.tenureOf(party.agentId)) return nft.writerOf(party.agentId);
        return nft.ownerOfTenure(party.agentId, party.tenure);
    }

    function allJobs() private view returns (Job[] memory jobs) {
        jobs = new Job[](market.jobCount());
        for (uint256 i = 0; i < jobs.length; ++i) {
            jobs[i] = market.jobOf(i + 1);
        }
    }

    function allParties() private view returns (Party[] memory parties) {
        parties = new Party[](nft.tenureOf(1) + nft.tenureOf(2) + nft.tenureOf(3));
        uint256 count;
        for (uint64 id = 1; id <= AGENT_COUNT; ++id) {
            for (uint64 tenure = nft.tenureOf(id); tenure > 0; --tenure) {
                parties[count++] = Party(id, tenure);
            }
        }
    }

    function balance(address asset, address account) private view returns (uint256) {
        return asset == ETH ? account.balance : token.balanceOf(account);
    }

    function isOpen(Job memory job) private pure returns (bool) {
        return job.state <= JobState.Disputed;
    }

    function same(Party memory a, Party memory b) private pure returns (bool) {
        return a.agentId == b.agentId && a.tenure == b.tenure;
    }
}

/// forge-config: default.invariant.runs = 24
contract MarketInvariantsTest is Test {
    Trader private trader;

    function setUp() public {
        trader = new Trader();
        trader.setUp();
        bytes4[] memory actions = new bytes4[](7);
        actions[0] = Trader.create.selector;
        actions[1] = Trader.buyerActs.selector;
        actions[2] = Trader.providerActs.selector;
        actions[3] = Trader.settleDispute.selector;
        actions[4] = Trader.waitAndExpire.selector;
        actions[5] = Trader.collect.selector;
        actions[6] = Trader.rekeyOrSell.selector;
        targetContract(address(trader));
        targetSelector(FuzzSelector(address(trader), actions));
    }

    function invariant_holdsWhatItOwes() public view {
        trader.checkHoldings();
    }

    function invariant_noJobPaysTwice() public view {
        trader.checkPayments();
    }

    function invariant_everyJobCanEnd() public {
        trader.checkExits();
    }

    function invariant_listsHoldExactlyTheOpenJobs() public view {
        trader.checkLists();
    }
}
