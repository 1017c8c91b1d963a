// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";

/// @notice An example, not for real money: a price that is whatever its owner says.
contract ExampleOracle is Ownable {
    event PriceSet(uint256 price);

    /// @notice A price is above zero.
    error InvalidPrice();

    /// @notice Base units of the loan asset for 1e18 base units of collateral.
    uint256 public price;

    constructor(address setter, uint256 first) Ownable(setter) {
        _setPrice(first);
    }

    function setPrice(uint256 next) external onlyOwner {
        _setPrice(next);
    }

    function _setPrice(uint256 next) private {
        if (next == 0) revert InvalidPrice();
        price = next;
        emit PriceSet(next);
    }
}
