// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {BaseHook} from "@openzeppelin/uniswap-hooks/base/BaseHook.sol";
import {IHooks} from "@uniswap/v4-core/src/interfaces/IHooks.sol";
import {CustomRevert} from "@uniswap/v4-core/src/libraries/CustomRevert.sol";
import {Hooks} from "@uniswap/v4-core/src/libraries/Hooks.sol";
import {TickMath} from "@uniswap/v4-core/src/libraries/TickMath.sol";
import {SwapParams} from "@uniswap/v4-core/src/types/PoolOperation.sol";

import {CommitmentState, IPulseErrors, Tally} from "../../src/interfaces/IPulse.sol";
import {PulseHook} from "../../src/pulse/PulseHook.sol";
import {PulseRouter} from "../../src/pulse/PulseRouter.sol";
import {Swapping} from "./Fixtures.sol";

contract SwapsTest is Swapping {
    function testFuzz_aKeptSwapMovesWhatWasQuoted(uint64 size, bool zeroForOne, bool exactIn)
        public
    {
        int256 amount = int256(bound(size, 1000, 1e19));
        uint160 limit = zeroForOne ? TickMath.MIN_SQRT_PRICE + 1 : TickMath.MAX_SQRT_PRICE - 1;
        intent.params = SwapParams(zeroForOne, exactIn ? -amount : amount, limit);
        bytes memory before = balances();
        (intent.maxAmountIn, intent.minAmountOut) = router.quote(intent.key, intent.params);
        assertEq(balances(), before, "a quote moves nothing");
        assertEq(exactIn ? intent.maxAmountIn : intent.minAmountOut, uint256(amount));

        assertTrue(swap(open(abi.encode(intent))));
        assertEq((zeroForOne ? token0 : token1).balanceOf(agent.writer), 1e30 - intent.maxAmountIn);
        assertEq((zeroForOne ? token1 : token0).balanceOf(recipient), intent.minAmountOut);
        assertTally(attester, Tally(0, 1, 0, 0));
        assertEq(pulse.executionsOf(agent.id, attester, venue), 1);
    }

    function test_aSwapWorksOnceWhetherOrNotRevealedBeforehand() public {
        uint256[2] memory ids = [open(abi.encode(intent)), open(abi.encode(intent))];
        pulse.reveal(ids[0], bytes32(ids[0]), abi.encode(intent));
        for (uint256 i = 0; i < ids.length; ++i) {
            assertTrue(swap(ids[i]));
            expectError(IPulseErrors.AlreadyExecuted.selector, ids[i]);
            swap(ids[i]);
        }
        assertTally(attester, Tally(0, 2, 0, 0));
    }

    function test_theAgentsDriftInAnyFieldIsSlashedAndMovesNothing() public {
        bytes memory before = balances();
        for (uint256 field = 0; field < 9; ++field) {
            uint256 id = open(abi.encode(intent));
            if (field == 0) intent.key.fee = 500;
            if (field == 1) intent.params.zeroForOne = false;
            if (field == 2) --intent.params.amountSpecified;
            if (field == 3) ++intent.params.sqrtPriceLimitX96;
            if (field == 4) intent.executor = stranger;
            if (field == 5) intent.recipient = stranger;
            if (field == 6) intent.minAmountOut = 0;
            if (field == 7) ++intent.maxAmountIn;
            if (field == 8) intent.key.hooks = IHooks(address(0));
            assertFalse(swapAs(agent.writer, id, 1 ether));
            assertState(id, CommitmentState.Violated);
        }
        assertEq(balances(), before);
    }

    function test_aViolatedCommitmentCannotThenBeSwapped() public {
        uint256 id = open(abi.encode(intent));
        vm.prank(agent.writer);
        pulse.reveal(id, 0, "");
        expectError(IPulseErrors.NotPending.selector, uint8(CommitmentState.Violated));
        swap(id);
    }

    function test_driftAfterARevealOnlyReverts() public {
        uint256 id = open(abi.encode(intent));
        pulse.reveal(id, bytes32(id), abi.encode(intent));
        intent.recipient = stranger;
        expectError(IPulseErrors.NotPending.selector, uint8(CommitmentState.Revealed));
        swap(id);
    }

    function test_aStrangerWhoSawTheNonceCanNeitherSwapNorSlash() public {
        uint256 id = open(abi.encode(intent));
        expectError(PulseRouter.NotExecutor.selector, uint160(agent.writer));
        swapAs(stranger, id, 0);
        intent.executor = stranger;
        expectError(IPulseErrors.WrongIntent.selector, id);
        swapAs(stranger, id, 0);
        expectError(PulseHook.NotRouter.selector, uint160(address(this)));
        hook.recordDrift(id, 0, intent, agent.writer);
    }

    function test_anAgentCannotSpendAnotherWalletsApproval() public {
        agent = other;
        uint256 id = open(abi.encode(intent));
        expectError(PulseRouter.NotExecutor.selector, uint160(intent.executor));
        swapAs(other.writer, id, 0);
    }

    function test_aSwapNeedsALiveCommitment() public {
        expectError(IPulseErrors.UnknownCommitment.selector, 1);
        swap(1);
        uint256 id = commit(termsFor(abi.encode(intent)));
        expectError(IPulseErrors.TooEarly.selector, block.timestamp + DELAY);
        swap(id);
        skip(DELAY);
        pulse.reveal(id, bytes32(id), abi.encode(intent));
        skip(DURATION + 1);
        expectError(IPulseErrors.TooLate.selector, block.timestamp - 1);
        swap(id);
    }

    function test_theCommitmentMustNameThePoolsHook() public {
        intent.key = createPool(address(token0), address(0));
        uint256 id = open(abi.encode(intent));
        expectError(IPulseErrors.WrongVenue.selector, uint160(venue));
        swap(id);
        venue = address(0);
        id = open(abi.encode(intent));
        expectError(IPulseErrors.WrongVenue.selector, 0);
        swap(id);
    }

    function test_aFailedSwapCanBeRetried() public {
        uint256 id = open(abi.encode(intent));
        helper.modify(intent.key, -0.999e22);
        (, uint256 amountOut) = router.quote(intent.key, intent.params);
        expectError(PulseRouter.TooLittleOut.selector, amountOut, intent.minAmountOut);
        swap(id);
        assertState(id, CommitmentState.Pending);
        helper.modify(intent.key, 1e22);
        assertTrue(swap(id));
    }

    function test_refusesTooMuchInputAndALostOutput() public {
        intent.maxAmountIn = 1;
        uint256 id = open(abi.encode(intent));
        expectError(PulseRouter.TooMuchIn.selector, 1e18, 1);
        swap(id);
        intent.recipient = address(router);
        id = open(abi.encode(intent));
        expectError(PulseRouter.InvalidRecipient.selector, uint160(address(router)));
        swap(id);
    }

    function test_aMissingApprovalIsNamed() public {
        intent.executor = agent.owner;
        uint256 id = open(abi.encode(intent));
        bytes4 selector = IERC20Errors.ERC20InsufficientAllowance.selector;
        vm.expectRevert(abi.encodeWithSelector(selector, router, 0, 1e18));
        swapAs(agent.owner, id, 0);
    }

    function test_etherIsPaidFromTheValueAndTheChangeReturned() public {
        intent.key = createPool(address(0), venue);
        uint256 id = open(abi.encode(intent));
        vm.deal(address(router), 5 ether);
        expectError(PulseRouter.TooLittleValue.selector, 1 ether);
        swap(id);
        assertTrue(swapAs(agent.writer, id, 3 ether));
        assertEq(agent.writer.balance, 99 ether);

        intent.params = SwapParams(false, -1e18, TickMath.MAX_SQRT_PRICE - 1);
        assertTrue(swap(open(abi.encode(intent))));
        assertGe(recipient.balance, intent.minAmountOut);
    }

    function test_noOtherRouterGetsIntoThePool() public {
        uint256 id = open(abi.encode(intent));
        bytes memory refusal = abi.encodeWithSelector(
            CustomRevert.WrappedError.selector,
            hook,
            IHooks.beforeSwap.selector,
            abi.encodeWithSelector(PulseHook.NotRouter.selector, this),
            abi.encodeWithSelector(Hooks.HookCallFailed.selector)
        );
        vm.expectRevert(refusal);
        manager.unlock(abi.encode(id, id, intent));
        vm.expectRevert(refusal);
        manager.unlock("");
    }

    function unlockCallback(bytes calldata hookData) external returns (bytes memory) {
        return abi.encode(manager.swap(intent.key, intent.params, hookData));
    }

    function test_theHookChecksThePoolsOwnParameters() public {
        uint256 id = open(abi.encode(intent));
        bytes memory hookData = abi.encode(id, id, intent);
        --intent.params.amountSpecified;
        expectError(IPulseErrors.WrongIntent.selector, id);
        vm.prank(address(manager));
        hook.beforeSwap(address(router), intent.key, intent.params, hookData);
    }

    function test_onlyThePoolManagerCallsBack() public {
        vm.expectRevert(BaseHook.NotPoolManager.selector);
        hook.beforeSwap(address(router), intent.key, intent.params, "");
        vm.expectRevert(PulseRouter.NotPoolManager.selector);
        router.unlockCallback(abi.encode(intent, "data", 0));
        vm.expectRevert(PulseRouter.NotPoolManager.selector);
        helper.unlockCallback(abi.encode(intent.key, 1, address(this)));
    }

    function test_aQuotePassesOnThePoolsError() public {
        intent.key.fee = 500;
        vm.expectRevert(PulseRouter.PoolNotInitialized.selector);
        router.quote(intent.key, intent.params);
    }

    function test_liquidityReturnsOnlyToItsProvider() public {
        vm.expectRevert(bytes4(keccak256("SafeCastOverflow()")));
        vm.prank(stranger);
        helper.modify(intent.key, -1);
        helper.modify(intent.key, -1e22);
        assertApproxEqAbs(token0.balanceOf(address(this)), 1e30, 1);
        assertEq(address(helper).balance, 0);
    }
}
