// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IHooks} from "@uniswap/v4-core/src/interfaces/IHooks.sol";
import {IPoolManager} from "@uniswap/v4-core/src/interfaces/IPoolManager.sol";
import {TickMath} from "@uniswap/v4-core/src/libraries/TickMath.sol";
import {Currency} from "@uniswap/v4-core/src/types/Currency.sol";
import {PoolKey} from "@uniswap/v4-core/src/types/PoolKey.sol";
import {SwapParams} from "@uniswap/v4-core/src/types/PoolOperation.sol";

import {Pulse} from "../../src/Pulse.sol";
import {ExampleLendingPool} from "../../src/examples/ExampleLendingPool.sol";
import {ExampleOracle} from "../../src/examples/ExampleOracle.sol";
import {LiquidityHelper} from "../../src/examples/LiquidityHelper.sol";
import {PlayToken} from "../../src/examples/PlayToken.sol";
import {Attestation, CommitmentState, Tally} from "../../src/interfaces/IPulse.sol";
import {SwapIntent} from "../../src/interfaces/IPulseSwaps.sol";
import {GatePolicy, PulseGate} from "../../src/pulse/PulseGate.sol";
import {PulseHook} from "../../src/pulse/PulseHook.sol";
import {PulseRouter} from "../../src/pulse/PulseRouter.sol";
import {Domain} from "../agent/Fixtures.sol";
import {Registries} from "../listing/Fixtures.sol";

/// @dev Commitments by `agent`, with whichever `attester` and `venue` a test has chosen.
abstract contract Committing is Registries {
    bytes internal constant ACTION = "action";
    uint32 internal constant DELAY = 30;
    uint32 internal constant DURATION = 1 hours;

    Pulse internal pulse;
    address internal attester;
    uint256 internal attesterKey;
    address internal venue;

    function setUp() public virtual override {
        super.setUp();
        pulse = Pulse(create("Pulse", abi.encode(vault, reputation)));
        useAttester("attester");
    }

    function useAttester(string memory name) internal {
        (attester, attesterKey) = makeAddrAndKey(name);
    }

    /// @dev Each commitment's nonce is its id.
    function termsFor(bytes memory action) internal view returns (Attestation memory) {
        return Attestation({
            agentId: agent.id,
            intentHash: keccak256(abi.encode(agent.id, pulse.lastId() + 1, action)),
            reasoningDigest: "reasoning",
            delay: DELAY,
            duration: DURATION,
            attester: attester,
            venue: venue,
            sequence: uint64(pulse.countOf(agent.id)),
            deadline: uint64(block.timestamp + 10 minutes)
        });
    }

    function attest(Attestation memory terms) internal view returns (bytes memory) {
        return signTyped(
            attesterKey,
            Domain("Pulse", "1", block.chainid, address(pulse)),
            "Attestation(uint256 agentId,bytes32 intentHash,bytes32 reasoningDigest,uint32 delay,"
            "uint32 duration,address attester,address venue,uint64 sequence,uint64 deadline)",
            abi.encode(terms)
        );
    }

    function commit(Attestation memory terms) internal returns (uint256) {
        bytes memory signature = attest(terms);
        vm.prank(nft.ownerOf(terms.agentId));
        return pulse.commit(terms, signature);
    }

    /// @dev A commitment whose window has just opened.
    function open(bytes memory action) internal returns (uint256 id) {
        id = commit(termsFor(action));
        skip(DELAY);
    }

    function keep() internal returns (uint256 id) {
        id = open(ACTION);
        pulse.reveal(id, bytes32(id), ACTION);
    }

    function violate() internal returns (uint256 id) {
        id = open(ACTION);
        vm.prank(nft.ownerOf(agent.id));
        pulse.reveal(id, bytes32(id), "something else");
    }

    function overdue() internal returns (uint256 id) {
        id = open(ACTION);
        skip(DURATION + 1);
    }

    function createGate(GatePolicy memory policy) internal returns (PulseGate) {
        return PulseGate(create("PulseGate", abi.encode(pulse, address(this), policy)));
    }

    function createToken() internal returns (PlayToken) {
        return PlayToken(create("PlayToken", abi.encode("PLAY")));
    }

    function endow(address wallet, PlayToken token, address spender) internal {
        token.mint(wallet, 1e30);
        vm.prank(wallet);
        token.approve(spender, type(uint256).max);
    }

    function assertState(uint256 id, CommitmentState state) internal view {
        assertEq(uint8(pulse.commitmentOf(id).state), uint8(state), "state");
    }

    function assertTally(address under, Tally memory expected) internal view {
        assertEq(abi.encode(pulse.tallyOf(agent.id, under)), abi.encode(expected), "tally");
    }

    function feedbackAt(uint256 listing, uint64 index) internal view returns (int128 value) {
        (value,,,,) = reputation.readFeedback(listing, address(pulse), index);
    }
}

/// @dev Uniswap's own PoolManager, a gated pool at a price of 1, and an `intent` to sell in it.
abstract contract Swapping is Committing {
    IPoolManager internal manager;
    PulseRouter internal router;
    PulseHook internal hook;
    LiquidityHelper internal helper;
    PlayToken internal token0;
    PlayToken internal token1;
    address internal recipient = makeAddr("recipient");
    SwapIntent internal intent;

    receive() external payable {}

    function setUp() public virtual override {
        super.setUp();
        string memory built = "lib/@uniswap/v4-core/out/PoolManager.sol/PoolManager.json";
        manager = IPoolManager(deployCode(built, abi.encode(address(0))));
        router = PulseRouter(create("PulseRouter", abi.encode(manager, pulse)));
        helper = LiquidityHelper(create("LiquidityHelper", abi.encode(manager)));
        venue = mineHook();
        hook = PulseHook(venue);

        (token0, token1) = (createToken(), createToken());
        if (token0 > token1) (token0, token1) = (token1, token0);
        endow(address(this), token0, address(helper));
        endow(address(this), token1, address(helper));
        endow(agent.writer, token0, address(router));
        endow(agent.writer, token1, address(router));
        vm.deal(agent.writer, 100 ether);

        intent.key = createPool(address(token0), venue);
        intent.params = SwapParams(true, -1e18, TickMath.MIN_SQRT_PRICE + 1);
        intent.executor = agent.writer;
        intent.recipient = recipient;
        intent.minAmountOut = 0.99e18;
        intent.maxAmountIn = 1e18;
    }

    function mineHook() private returns (address mined) {
        bytes memory code = bytes.concat(vm.getCode(artifactOf("PulseHook")), abi.encode(router));
        bytes32 hash = keccak256(code);
        uint256 salt = 0;
        vm.pauseGasMetering();
        while (uint160(mined = vm.computeCreate2Address(bytes32(salt), hash)) & 0x3fff != 0x80) {
            ++salt;
        }
        vm.resumeGasMetering();
        (bool deployed,) = CREATE2_FACTORY.call(bytes.concat(bytes32(salt), code));
        assertTrue(deployed, "hook");
    }

    function createPool(address first, address hooks) internal returns (PoolKey memory key) {
        key = PoolKey(Currency.wrap(first), Currency.wrap(address(token1)), 3000, 60, IHooks(hooks));
        manager.initialize(key, 1 << 96);
        helper.modify{value: 2e22}(key, 1e22);
    }

    function swap(uint256 id) internal returns (bool swapped) {
        return swapAs(agent.writer, id, 0);
    }

    function swapAs(address trader, uint256 id, uint256 value) internal returns (bool swapped) {
        vm.prank(trader);
        (swapped,,) = router.swap{value: value}(id, bytes32(id), intent);
    }

    function balances() internal view returns (bytes memory) {
        return abi.encode(
            token0.balanceOf(agent.writer),
            token1.balanceOf(agent.writer),
            token0.balanceOf(address(manager)),
            token1.balanceOf(address(manager)),
            agent.writer.balance
        );
    }
}

/// @dev A pool with 1,000 to lend, and an agent that passes its gate and has pledged 100 at par.
abstract contract Lending is Committing {
    ExampleLendingPool internal pool;
    ExampleOracle internal oracle;
    PulseGate internal gate;
    PlayToken internal cash;
    PlayToken internal pledge;

    function setUp() public virtual override {
        super.setUp();
        (cash, pledge) = (createToken(), createToken());
        gate = createGate(GatePolicy(100, 1, 0, address(0), only(attester)));
        oracle = ExampleOracle(create("ExampleOracle", abi.encode(address(this), 1e18)));
        pool = ExampleLendingPool(
            create("ExampleLendingPool", abi.encode(cash, pledge, oracle, gate))
        );

        endow(address(this), cash, address(pool));
        pool.deposit(1000e18, address(this));
        endow(agent.writer, pledge, address(pool));
        vm.prank(agent.writer);
        pool.addCollateral(100e18);
        keep();
    }

    function borrow(uint256 amount) internal {
        vm.prank(agent.writer);
        pool.borrow(agent.id, amount);
    }
}
