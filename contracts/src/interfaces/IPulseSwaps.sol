// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {PoolKey} from "@uniswap/v4-core/src/types/PoolKey.sol";
import {SwapParams} from "@uniswap/v4-core/src/types/PoolOperation.sol";

/// @notice One swap. ABI-encoded, it is the action of a commitment whose venue is `key.hooks`.
/// @param executor The only account that may send the swap. It pays.
/// @param recipient Who gets the output.
struct SwapIntent {
    PoolKey key;
    SwapParams params;
    address executor;
    address recipient;
    uint256 minAmountOut;
    uint256 maxAmountIn;
}

/// @notice What the router needs of a commitment's venue.
interface ISwapVenue {
    /// @notice Tells Pulse that `trader` tried `intent` in place of the committed swap.
    function recordDrift(uint256 id, bytes32 nonce, SwapIntent calldata intent, address trader)
        external;
}
