// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {CurrencySettler} from "@openzeppelin/uniswap-hooks/utils/CurrencySettler.sol";
import {IPoolManager} from "@uniswap/v4-core/src/interfaces/IPoolManager.sol";
import {IUnlockCallback} from "@uniswap/v4-core/src/interfaces/callback/IUnlockCallback.sol";
import {TickMath} from "@uniswap/v4-core/src/libraries/TickMath.sol";
import {BalanceDelta} from "@uniswap/v4-core/src/types/BalanceDelta.sol";
import {Currency} from "@uniswap/v4-core/src/types/Currency.sol";
import {PoolKey} from "@uniswap/v4-core/src/types/PoolKey.sol";
import {ModifyLiquidityParams} from "@uniswap/v4-core/src/types/PoolOperation.sol";

/// @notice Full-range liquidity for pools on local chains. It has no slippage limit, so on a public
/// chain use Uniswap's own position manager.
contract LiquidityHelper is IUnlockCallback {
    using CurrencySettler for Currency;

    /// @notice Only the PoolManager calls back.
    error NotPoolManager();

    IPoolManager public immutable poolManager;

    constructor(IPoolManager manager) {
        poolManager = manager;
    }

    /// @notice Adds to the caller's position, or takes from it if `liquidity` is negative.
    /// @dev At a price of 1, a unit of liquidity costs a unit of each currency. Approve tokens
    /// first, and send ether as value; what is not needed comes back.
    function modify(PoolKey calldata key, int128 liquidity) external payable {
        poolManager.unlock(abi.encode(key, liquidity, msg.sender));
        if (address(this).balance != 0) {
            Address.sendValue(payable(msg.sender), address(this).balance);
        }
    }

    function unlockCallback(bytes calldata data) external returns (bytes memory) {
        if (msg.sender != address(poolManager)) revert NotPoolManager();
        (PoolKey memory key, int128 liquidity, address provider) =
            abi.decode(data, (PoolKey, int128, address));

        ModifyLiquidityParams memory position = ModifyLiquidityParams({
            tickLower: TickMath.minUsableTick(key.tickSpacing),
            tickUpper: TickMath.maxUsableTick(key.tickSpacing),
            liquidityDelta: liquidity,
            salt: bytes20(provider)
        });
        (BalanceDelta delta,) = poolManager.modifyLiquidity(key, position, "");
        _square(key.currency0, provider, delta.amount0());
        _square(key.currency1, provider, delta.amount1());
        return "";
    }

    function _square(Currency currency, address provider, int256 owed) private {
        if (owed < 0) currency.settle(poolManager, provider, uint256(-owed), false);
        else currency.take(poolManager, provider, uint256(owed), false);
    }
}
