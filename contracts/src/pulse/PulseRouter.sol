// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {Bytes} from "@openzeppelin/contracts/utils/Bytes.sol";
import {LowLevelCall} from "@openzeppelin/contracts/utils/LowLevelCall.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {CurrencySettler} from "@openzeppelin/uniswap-hooks/utils/CurrencySettler.sol";
import {IPoolManager} from "@uniswap/v4-core/src/interfaces/IPoolManager.sol";
import {IUnlockCallback} from "@uniswap/v4-core/src/interfaces/callback/IUnlockCallback.sol";
import {BalanceDelta} from "@uniswap/v4-core/src/types/BalanceDelta.sol";
import {Currency} from "@uniswap/v4-core/src/types/Currency.sol";
import {PoolKey} from "@uniswap/v4-core/src/types/PoolKey.sol";
import {SwapParams} from "@uniswap/v4-core/src/types/PoolOperation.sol";

import {Commitment, IPulse, IPulseErrors} from "../interfaces/IPulse.sol";
import {ISwapVenue, SwapIntent} from "../interfaces/IPulseSwaps.sol";

/// @title The way into a pool that has the Pulse hook
/// @notice A hook sees only the router, so this vouches for the trader and enforces the recipient
/// and amounts. It spends only its caller's approval, and keeps nothing between calls.
/// @dev It inherits errors that it passes on, so that clients can decode them.
contract PulseRouter is IUnlockCallback, IPulseErrors, IERC20Errors {
    using CurrencySettler for Currency;

    event Swapped(
        uint256 indexed id, address indexed executor, uint256 amountIn, uint256 amountOut
    );

    /// @notice Only the committed executor may send this swap.
    error NotExecutor(address executor);
    /// @notice Output sent to address zero or to the router would be lost.
    error InvalidRecipient(address recipient);
    /// @notice The pool would give less than the committed minimum. The commitment still stands.
    error TooLittleOut(uint256 amountOut, uint256 minimum);
    /// @notice The pool would take more than the committed maximum. The commitment still stands.
    error TooMuchIn(uint256 amountIn, uint256 maximum);
    /// @notice Send at least this much ether with the swap.
    error TooLittleValue(uint256 amountIn);
    /// @notice Only the PoolManager calls back.
    error NotPoolManager();
    /// @dev How a quote's swap is undone. `quote` catches it.
    error Quoted(uint256 amountIn, uint256 amountOut);
    /// @dev These three are the PoolManager's.
    error PoolNotInitialized();
    error SwapAmountCannotBeZero();
    error PriceLimitAlreadyExceeded(uint160 sqrtPriceCurrentX96, uint160 sqrtPriceLimitX96);

    IPoolManager public immutable poolManager;
    IPulse public immutable pulse;

    constructor(IPoolManager manager, IPulse commitments) {
        poolManager = manager;
        pulse = commitments;
    }

    /// @notice Carries out the swap that commitment `id` names, and returns unspent ether.
    /// @dev If the agent itself passes another nonce or intent, this succeeds without swapping and
    /// the commitment is `Violated`: a revert would undo the penalty. So check `swapped`.
    function swap(uint256 id, bytes32 nonce, SwapIntent calldata intent)
        external
        payable
        returns (bool swapped, uint256 amountIn, uint256 amountOut)
    {
        // The hook checks this too, but the PoolManager would wrap its error.
        pulse.requireExecutable(id);
        Commitment memory commitment = pulse.commitmentOf(id);
        if (commitment.venue.code.length == 0) revert WrongVenue(commitment.venue);

        uint256 change = msg.value;
        bytes32 attempted = pulse.intentHashOf(commitment.agentId, nonce, abi.encode(intent));
        swapped = attempted == commitment.intentHash;
        if (swapped) {
            if (address(intent.key.hooks) != commitment.venue) revert WrongVenue(commitment.venue);
            (amountIn, amountOut) = _trade(id, nonce, intent);
            if (intent.params.zeroForOne && intent.key.currency0.isAddressZero()) {
                change -= amountIn;
            }
        } else {
            ISwapVenue(commitment.venue).recordDrift(id, nonce, intent, msg.sender);
        }
        if (change != 0) Address.sendValue(payable(msg.sender), change);
    }

    /// @notice What a swap would take and give now. It changes nothing: use `eth_call`.
    function quote(PoolKey calldata key, SwapParams calldata params)
        external
        returns (uint256 amountIn, uint256 amountOut)
    {
        SwapIntent memory intent = SwapIntent(key, params, address(0), address(0), 0, 0);
        try poolManager.unlock(abi.encode(intent, "", 0)) {}
        catch (bytes memory reason) {
            if (bytes4(reason) != Quoted.selector) LowLevelCall.bubbleRevert(reason);
            return abi.decode(Bytes.slice(reason, 4), (uint256, uint256));
        }
    }

    /// @dev The PoolManager calls back only whoever unlocked it, so `data` is this contract's own.
    function unlockCallback(bytes calldata data) external returns (bytes memory) {
        if (msg.sender != address(poolManager)) revert NotPoolManager();
        (SwapIntent memory intent, bytes memory hookData, uint256 value) =
            abi.decode(data, (SwapIntent, bytes, uint256));

        (uint256 amountIn, uint256 amountOut) = _swap(intent, hookData);
        // The hook lets a swap without data through only because of this line.
        if (hookData.length == 0) revert Quoted(amountIn, amountOut);
        if (amountOut < intent.minAmountOut) revert TooLittleOut(amountOut, intent.minAmountOut);
        if (amountIn > intent.maxAmountIn) revert TooMuchIn(amountIn, intent.maxAmountIn);

        (Currency input, Currency output) = intent.params.zeroForOne
            ? (intent.key.currency0, intent.key.currency1)
            : (intent.key.currency1, intent.key.currency0);
        if (input.isAddressZero() && amountIn > value) revert TooLittleValue(amountIn);
        input.settle(poolManager, intent.executor, amountIn, false);
        output.take(poolManager, intent.recipient, amountOut, false);
        return abi.encode(amountIn, amountOut);
    }

    function _trade(uint256 id, bytes32 nonce, SwapIntent calldata intent)
        private
        returns (uint256 amountIn, uint256 amountOut)
    {
        if (msg.sender != intent.executor) revert NotExecutor(intent.executor);
        if (intent.recipient == address(0) || intent.recipient == address(this)) {
            revert InvalidRecipient(intent.recipient);
        }
        bytes memory hookData = abi.encode(id, nonce, intent);
        (amountIn, amountOut) = abi.decode(
            poolManager.unlock(abi.encode(intent, hookData, msg.value)), (uint256, uint256)
        );
        emit Swapped(id, msg.sender, amountIn, amountOut);
    }

    function _swap(SwapIntent memory intent, bytes memory hookData)
        private
        returns (uint256 amountIn, uint256 amountOut)
    {
        BalanceDelta delta = poolManager.swap(intent.key, intent.params, hookData);
        (int256 paid, int256 received) = intent.params.zeroForOne
            ? (delta.amount0(), delta.amount1())
            : (delta.amount1(), delta.amount0());
        return (SafeCast.toUint256(-paid), SafeCast.toUint256(received));
    }
}
