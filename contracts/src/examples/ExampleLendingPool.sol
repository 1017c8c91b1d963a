// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {ERC20, IERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC4626} from "@openzeppelin/contracts/token/ERC20/extensions/ERC4626.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

import {AgentAware} from "../AgentAware.sol";
import {IPulseGate} from "../interfaces/IPulseGate.sol";
import {ExampleOracle} from "./ExampleOracle.sol";

/// @title An example, not for real money: only agents that pass a Pulse gate may borrow
/// @notice Lenders use the ERC-4626 calls. They earn no interest, and share any bad debt. A loan
/// belongs to the wallet that took it, so it does not follow the agent to a new owner.
/// @dev For two different plain ERC-20s: no transfer fees, rebasing or callbacks.
contract ExampleLendingPool is ERC4626, AgentAware {
    using SafeERC20 for IERC20;

    event Borrowed(address indexed borrower, uint256 indexed agentId, uint256 amount);
    event Repaid(address indexed borrower, uint256 amount);
    event Liquidated(address indexed borrower, uint256 repaid, uint256 seized, uint256 writtenOff);

    /// @notice The collateral would support a debt of at most `limit`.
    error Undercollateralized(uint256 debt, uint256 limit);
    /// @notice The caller has pledged only this much.
    error TooLittleCollateral(uint256 pledged);
    /// @notice The loan is not above the liquidation level.
    error Healthy(address borrower);
    /// @dev Raised by the gate, and declared here so that clients can decode it.
    error GateClosed(uint256 agentId, int256 score, uint256 count, uint256 executed);

    uint256 private constant BORROW_PERCENT = 70;
    uint256 private constant LIQUIDATION_PERCENT = 80;
    uint256 private constant SEIZE_PERCENT = 105;
    uint256 private constant PRICE_UNIT = 1e18;

    IERC20 public immutable collateral;
    ExampleOracle public immutable oracle;
    IPulseGate public immutable gate;

    uint256 public totalDebt;
    mapping(address borrower => uint256) public debtOf;
    mapping(address borrower => uint256) public collateralOf;

    constructor(
        IERC20 loanAsset,
        IERC20 collateralAsset,
        ExampleOracle prices,
        IPulseGate pulseGate
    ) ERC20("Example lending share", "SHARE") ERC4626(loanAsset) {
        collateral = collateralAsset;
        oracle = prices;
        gate = pulseGate;
    }

    function addCollateral(uint256 amount) external {
        collateralOf[msg.sender] += amount;
        collateral.safeTransferFrom(msg.sender, address(this), amount);
    }

    function removeCollateral(uint256 amount) external {
        uint256 pledged = collateralOf[msg.sender];
        if (amount > pledged) revert TooLittleCollateral(pledged);
        collateralOf[msg.sender] = pledged - amount;
        _requireCovered();
        collateral.safeTransfer(msg.sender, amount);
    }

    /// @notice Borrows up to 70% of the collateral's value. By the agent's writer or owner.
    function borrow(uint256 agentId, uint256 amount) external {
        _requireSpeaker(agentId);
        gate.assertGate(agentId);

        debtOf[msg.sender] += amount;
        totalDebt += amount;
        _requireCovered();
        emit Borrowed(msg.sender, agentId, amount);
        IERC20(asset()).safeTransfer(msg.sender, amount);
    }

    /// @notice Pays off up to `amount` of a debt. Anyone may, whatever the gate says.
    function repay(address borrower, uint256 amount) external {
        amount = Math.min(amount, debtOf[borrower]);
        debtOf[borrower] -= amount;
        totalDebt -= amount;
        emit Repaid(borrower, amount);
        IERC20(asset()).safeTransferFrom(msg.sender, address(this), amount);
    }

    /// @notice Closes a loan that is above 80% of its collateral's value. The caller repays it and
    /// gets collateral worth 5% more. What the collateral cannot cover is written off.
    function liquidate(address borrower) external returns (uint256 repaid, uint256 seized) {
        uint256 debt = debtOf[borrower];
        if (debt <= _percentOfValue(borrower, LIQUIDATION_PERCENT)) revert Healthy(borrower);

        uint256 price = oracle.price();
        repaid = debt;
        seized = Math.mulDiv(debt, SEIZE_PERCENT * PRICE_UNIT, 100 * price);
        if (seized > collateralOf[borrower]) {
            seized = collateralOf[borrower];
            repaid = Math.mulDiv(seized, 100 * price, SEIZE_PERCENT * PRICE_UNIT);
        }

        delete debtOf[borrower];
        totalDebt -= debt;
        collateralOf[borrower] -= seized;
        emit Liquidated(borrower, repaid, seized, debt - repaid);
        IERC20(asset()).safeTransferFrom(msg.sender, address(this), repaid);
        collateral.safeTransfer(msg.sender, seized);
    }

    function totalAssets() public view override returns (uint256) {
        return super.totalAssets() + totalDebt;
    }

    /// @notice What is out on loan cannot be withdrawn until it is repaid.
    function maxRedeem(address lender) public view override returns (uint256) {
        return Math.min(balanceOf(lender), convertToShares(super.totalAssets()));
    }

    function _requireCovered() private view {
        uint256 limit = _percentOfValue(msg.sender, BORROW_PERCENT);
        if (debtOf[msg.sender] > limit) revert Undercollateralized(debtOf[msg.sender], limit);
    }

    function _percentOfValue(address borrower, uint256 percent) private view returns (uint256) {
        return Math.mulDiv(collateralOf[borrower], oracle.price() * percent, 100 * PRICE_UNIT);
    }
}
