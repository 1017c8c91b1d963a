// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// @notice A worthless ERC-20 with 18 decimals, for local chains. Anyone can mint it.
contract PlayToken is ERC20 {
    constructor(string memory ticker) ERC20(ticker, ticker) {}

    function mint(address to, uint256 amount) external {
        _mint(to, amount);
    }
}
