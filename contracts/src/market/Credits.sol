// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ReentrancyGuardTransient} from "@openzeppelin/contracts/utils/ReentrancyGuardTransient.sol";
import {EnumerableSet} from "@openzeppelin/contracts/utils/structs/EnumerableSet.sol";

import {Credit, IPromusMarket, Party} from "../interfaces/IPromusMarket.sol";
import {Parties} from "./Parties.sol";

/// @notice What each party is owed, and the only code that calls an asset or a recipient.
abstract contract Credits is Parties, ReentrancyGuardTransient {
    using EnumerableSet for EnumerableSet.AddressSet;
    using SafeERC20 for IERC20;

    struct Account {
        address payee;
        EnumerableSet.AddressSet assets;
        mapping(address asset => uint256) credits;
    }

    address private constant ETH = address(0);

    mapping(uint256 party => Account) private _accounts;

    /// @inheritdoc IPromusMarket
    function withdraw(Party calldata party, address asset)
        external
        nonReentrant
        returns (uint256 amount)
    {
        _requireActsFor(party);
        Account storage account = _accounts[_key(party)];
        amount = account.credits[asset];
        _pay(party, asset, account.payee == address(0) ? msg.sender : account.payee, amount);
    }

    /// @inheritdoc IPromusMarket
    function withdrawTo(Party calldata party, address asset, address to, uint256 amount)
        external
        nonReentrant
    {
        _requireOwns(party);
        if (to == address(0) || to == address(this)) revert InvalidPayee(to);
        _pay(party, asset, to, amount);
    }

    /// @inheritdoc IPromusMarket
    function setPayee(Party calldata party, address payee) external {
        _requireOwns(party);
        if (payee == address(this)) revert InvalidPayee(payee);
        _accounts[_key(party)].payee = payee;
        emit PayeeSet(party.agentId, party.tenure, payee);
    }

    /// @inheritdoc IPromusMarket
    function creditOf(Party calldata party, address asset) external view returns (uint256) {
        return _accounts[_key(party)].credits[asset];
    }

    /// @inheritdoc IPromusMarket
    function creditsOf(Party calldata party, uint256 start, uint256 end)
        external
        view
        returns (Credit[] memory credits, uint256 total)
    {
        Account storage account = _accounts[_key(party)];
        address[] memory assets = account.assets.values(start, end);
        credits = new Credit[](assets.length);
        for (uint256 i = 0; i < assets.length; ++i) {
            credits[i] = Credit(assets[i], account.credits[assets[i]]);
        }
        total = account.assets.length();
    }

    /// @inheritdoc IPromusMarket
    function payeeOf(Party calldata party) external view returns (address) {
        return _accounts[_key(party)].payee;
    }

    /// @dev Cannot overflow, whatever an asset claims: that would take 2^128 jobs.
    function _credit(Party memory party, address asset, uint128 amount) internal {
        if (amount == 0) return;
        Account storage account = _accounts[_key(party)];
        account.assets.add(asset);
        account.credits[asset] += amount;
    }

    /// @dev Call last, and under `nonReentrant`, so that nothing else moves the balances compared.
    function _collect(address asset, uint256 amount) internal {
        uint256 value = asset == ETH ? amount : 0;
        if (msg.value != value) revert WrongValue(value);
        if (asset == ETH) return;
        if (asset.code.length == 0) revert UnsupportedAsset(asset);

        // A fee may come out of the amount or on top of it, so compare both ends.
        IERC20 token = IERC20(asset);
        uint256 held = token.balanceOf(address(this));
        uint256 funds = token.balanceOf(msg.sender);
        token.safeTransferFrom(msg.sender, address(this), amount);
        if (
            token.balanceOf(address(this)) != held + amount
                || token.balanceOf(msg.sender) + amount != funds
        ) revert UnsupportedAsset(asset);
    }

    function _pay(Party calldata party, address asset, address to, uint256 amount) private {
        Account storage account = _accounts[_key(party)];
        uint256 credit = account.credits[asset];
        if (amount > credit || credit == 0) revert InsufficientCredit(credit);
        if (amount == 0) revert ZeroAmount();

        account.credits[asset] = credit - amount;
        if (amount == credit) account.assets.remove(asset);
        emit Withdrawn(party.agentId, party.tenure, asset, to, amount);

        if (asset == ETH) {
            (bool paid,) = to.call{value: amount}("");
            if (!paid) revert PaymentFailed(to);
        } else {
            IERC20(asset).safeTransfer(to, amount);
        }
    }
}
