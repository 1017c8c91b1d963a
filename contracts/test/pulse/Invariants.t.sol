// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Tally} from "../../src/interfaces/IPulse.sol";
import {SwapIntent} from "../../src/interfaces/IPulseSwaps.sol";
import {GatePolicy, PulseGate} from "../../src/pulse/PulseGate.sol";
import {Lending, Swapping} from "./Fixtures.sol";

/// @dev An agent and a stranger commit, reveal, swap, drift and sweep in any order, while the
/// listing's owner blocks and unblocks publication. The test keeps its own books.
/// forge-config: default.invariant.runs = 16
contract PulseInvariants is Swapping {
    PulseGate private gate;
    uint256 private listing;
    int128[] private outcomes;
    Tally private expected;
    int256 private trustedScore;
    uint256 private trustedCount;
    uint256 private swaps;
    uint256 private reserve;
    mapping(uint256 id => bool) private ended;
    mapping(uint256 id => bool) private swapped;
    string private fault;

    function setUp() public override {
        super.setUp();
        listing = listSimply(agent);
        gate = createGate(GatePolicy(0, 2, 0, address(0), only(attester)));
        endow(stranger, token0, address(router));
        intent.minAmountOut = 0;
        reserve = token1.balanceOf(address(manager));
        pledge(true);
        fuzzOnly(
            "pledge(bool) wait(uint16) reveal(uint8,bool,bool) trade(uint8,bool,bool) sweep(uint8) "
            "obstruct(bool) retry(uint8)"
        );
    }

    function pledge(bool trusted) public {
        useAttester(trusted ? "attester" : "buyer's writer");
        open(abi.encode(intent));
        ++expected.pending;
    }

    function wait(uint16 time) external {
        skip(time % DURATION);
    }

    function reveal(uint8 age, bool right, bool byAgent) external {
        uint256 id = recent(age);
        vm.prank(byAgent ? agent.writer : stranger);
        try pulse.reveal(id, right ? bytes32(id) : bytes32(0), abi.encode(intent)) {
            if (!right && !byAgent) fault = "a stranger slashed";
            book(id, right ? int128(100) : -1000);
        } catch {}
    }

    function trade(uint8 age, bool right, bool byAgent) external {
        uint256 id = recent(age);
        SwapIntent memory attempt = intent;
        if (!right) attempt.recipient = stranger;
        bool live = !ended[id] && block.timestamp <= pulse.commitmentOf(id).closesAt;
        vm.prank(byAgent ? agent.writer : stranger);
        try router.swap(id, bytes32(id), attempt) {
            if (!byAgent) fault = "a stranger swapped or slashed";
            if (!right) return book(id, -1000);
            if (swapped[id]) fault = "swapped twice";
            swapped[id] = true;
            ++swaps;
            if (!ended[id]) book(id, 100);
        } catch {
            if (live && byAgent) fault = "the agent's attempt was not recorded";
        }
    }

    function sweep(uint8 age) external {
        uint256[] memory ids = new uint256[](2);
        (ids[0], ids[1]) = (recent(age), pulse.lastId() + 1);
        bool due = !ended[ids[0]] && block.timestamp > pulse.commitmentOf(ids[0]).closesAt;
        if (pulse.expireMany(ids) != (due ? 1 : 0)) fault = "swept wrongly";
        if (due) book(ids[0], -500);
    }

    function obstruct(bool blocked) external {
        vm.prank(agent.owner);
        identity.setApprovalForAll(address(pulse), blocked);
    }

    function retry(uint8 limit) external {
        try pulse.publish(agent.id, limit % 3) {} catch {}
    }

    function invariant_countersMatchWhatHappened() public view {
        assertEq(fault, "");
        assertTally(address(0), expected);
        assertEq(pulse.pendingBetween(0, type(uint256).max).length, expected.pending);
        assertEq(pulse.executionsOf(agent.id, address(0), venue), swaps);
        assertEq(gate.check(agent.id).score, trustedScore);
        assertEq(gate.check(agent.id).passed, trustedScore >= 0 && trustedCount >= 2);
    }

    function invariant_theRegistryHoldsAPrefixOfTheOutcomes() public view {
        uint64 published = reputation.getLastIndex(listing, address(pulse));
        assertEq(published + pulse.backlogOf(agent.id, listing), outcomes.length);
        int128 sum = 0;
        for (uint64 i = 0; i < published; ++i) {
            assertEq(feedbackAt(listing, i + 1), outcomes[i]);
            sum += outcomes[i];
        }
        (, int128 mean,) = reputation.getSummary(listing, only(address(pulse)), "pulse", "");
        assertEq(mean, published == 0 ? sum : sum / int128(uint128(published)));
    }

    function invariant_fundsMoveOnlyAsCommitted() public view {
        assertEq(fault, "");
        assertEq(token0.balanceOf(agent.writer), 1e30 - swaps * 1e18);
        assertEq(token1.balanceOf(recipient), reserve - token1.balanceOf(address(manager)));
        assertEq(token0.balanceOf(address(router)) + token1.balanceOf(address(router)), 0);
    }

    function book(uint256 id, int128 value) private {
        if (ended[id]) fault = "ended twice";
        else --expected.pending;
        ended[id] = true;
        outcomes.push(value);
        if (value == 100) ++expected.kept;
        if (value == -1000) ++expected.violated;
        if (value == -500) ++expected.expired;
        if (pulse.commitmentOf(id).attester == agent.writer) return;
        trustedScore += value;
        ++trustedCount;
    }

    function recent(uint8 age) private view returns (uint256) {
        uint256 last = pulse.lastId();
        return last - age % 4 % last;
    }
}

/// @dev The agent's two wallets borrow while the price moves and the lender comes and goes.
/// forge-config: default.invariant.runs = 16
contract LendingInvariants is Lending {
    bool private overdrawn;

    function setUp() public override {
        super.setUp();
        endow(agent.owner, pledge, address(pool));
        fuzzOnly(
            "lend(uint64,bool) secure(bool,uint64,bool) draw(bool,uint64) repay(bool,uint64) "
            "reprice(uint64) liquidate(bool)"
        );
    }

    function lend(uint64 amount, bool more) external {
        if (more) {
            pool.deposit(amount, address(this));
        } else {
            pool.withdraw(
                pool.maxWithdraw(address(this)) / (amount % 4 + 1), stranger, address(this)
            );
        }
    }

    function secure(bool byOwner, uint64 amount, bool more) external {
        vm.prank(wallet(byOwner));
        if (more) return pool.addCollateral(amount);
        try pool.removeCollateral(amount) {
            checkCover(wallet(byOwner));
        } catch {}
    }

    function draw(bool byOwner, uint64 amount) external {
        uint256 share = pool.collateralOf(wallet(byOwner)) * (amount % 8) / 8;
        vm.prank(wallet(byOwner));
        try pool.borrow(agent.id, share) {
            checkCover(wallet(byOwner));
        } catch {}
    }

    function repay(bool byOwner, uint64 amount) external {
        pool.repay(wallet(byOwner), amount);
    }

    function reprice(uint64 price) external {
        oracle.setPrice(uint256(price % 20 + 1) * 0.1e18);
    }

    function liquidate(bool byOwner) external {
        try pool.liquidate(wallet(byOwner)) {} catch {}
    }

    function invariant_theBooksBalance() public view {
        assertFalse(overdrawn, "a borrower left a loan uncovered");
        assertEq(pool.totalDebt(), pool.debtOf(agent.owner) + pool.debtOf(agent.writer));
        assertEq(
            pledge.balanceOf(address(pool)),
            pool.collateralOf(agent.owner) + pool.collateralOf(agent.writer)
        );
        assertLe(pool.maxWithdraw(address(this)), cash.balanceOf(address(pool)));
    }

    function checkCover(address borrower) private {
        uint256 limit = pool.collateralOf(borrower) * oracle.price() * 70 / 100e18;
        if (pool.debtOf(borrower) > limit) overdrawn = true;
    }

    function wallet(bool byOwner) private view returns (address) {
        return byOwner ? agent.owner : agent.writer;
    }
}
