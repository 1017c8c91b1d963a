// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {BaseHook} from "@openzeppelin/uniswap-hooks/base/BaseHook.sol";
import {Hooks} from "@uniswap/v4-core/src/libraries/Hooks.sol";
import {
    BeforeSwapDelta,
    BeforeSwapDeltaLibrary
} from "@uniswap/v4-core/src/types/BeforeSwapDelta.sol";
import {PoolKey} from "@uniswap/v4-core/src/types/PoolKey.sol";
import {SwapParams} from "@uniswap/v4-core/src/types/PoolOperation.sol";

import {IPulse} from "../interfaces/IPulse.sol";
import {ISwapVenue, SwapIntent} from "../interfaces/IPulseSwaps.sol";
import {PulseRouter} from "./PulseRouter.sol";

/// @title A Uniswap v4 hook whose pools take only swaps that an agent committed to
/// @dev The low 14 bits of its address must be 0x0080, so mine the CREATE2 salt.
contract PulseHook is BaseHook, ISwapVenue {
    /// @notice Any other router could name whichever trader and recipient it liked.
    error NotRouter(address sender);

    PulseRouter public immutable router;
    IPulse public immutable pulse;

    constructor(PulseRouter trustedRouter) BaseHook(trustedRouter.poolManager()) {
        router = trustedRouter;
        pulse = trustedRouter.pulse();
    }

    /// @inheritdoc ISwapVenue
    function recordDrift(uint256 id, bytes32 nonce, SwapIntent calldata intent, address trader)
        external
    {
        _requireRouter(msg.sender);
        pulse.recordDrift(id, nonce, abi.encode(intent), trader);
    }

    function getHookPermissions() public pure override returns (Hooks.Permissions memory granted) {
        granted.beforeSwap = true;
    }

    function _beforeSwap(
        address sender,
        PoolKey calldata key,
        SwapParams calldata params,
        bytes calldata hookData
    ) internal override returns (bytes4, BeforeSwapDelta, uint24) {
        _requireRouter(sender);
        // No data marks a quote, which the router always reverts.
        if (hookData.length != 0) {
            (uint256 id, bytes32 nonce, SwapIntent memory intent) =
                abi.decode(hookData, (uint256, bytes32, SwapIntent));
            (intent.key, intent.params) = (key, params);
            pulse.execute(id, nonce, abi.encode(intent));
        }
        return (this.beforeSwap.selector, BeforeSwapDeltaLibrary.ZERO_DELTA, 0);
    }

    function _requireRouter(address sender) private view {
        if (sender != address(router)) revert NotRouter(sender);
    }
}
