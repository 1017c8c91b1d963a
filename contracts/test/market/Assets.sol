// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @dev An ERC-20 with the habits of real ones, each switched on by a test.
contract QuirkyToken {
    enum Quirk {
        None,
        ReturnsNothing,
        ReturnsFalse,
        Reverts,
        FeeFromAmount,
        FeeOnTop,
        MovesNothing
    }

    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;
    mapping(address => bool) private blacklisted;
    Quirk private quirk;
    Reentrant private hook;

    function mint(address to, uint256 amount) external {
        balanceOf[to] += amount;
    }

    function setQuirk(Quirk next) external {
        quirk = next;
    }

    function setHook(Reentrant next) external {
        hook = next;
    }

    function blacklist(address account) external {
        blacklisted[account] = true;
    }

    function approve(address spender, uint256 amount) external returns (bool) {
        allowance[msg.sender][spender] = amount;
        return true;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        return move(msg.sender, to, amount);
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        allowance[from][msg.sender] -= amount;
        return move(from, to, amount);
    }

    function move(address from, address to, uint256 amount) private returns (bool) {
        require(quirk != Quirk.Reverts, "paused");
        require(!blacklisted[from] && !blacklisted[to], "blacklisted");
        if (quirk == Quirk.ReturnsFalse) return false;
        if (quirk == Quirk.MovesNothing) return true;
        if (address(hook) != address(0)) hook.strike();

        balanceOf[from] -= quirk == Quirk.FeeOnTop ? amount + 1 : amount;
        balanceOf[to] += quirk == Quirk.FeeFromAmount ? amount - 1 : amount;
        if (quirk == Quirk.ReturnsNothing) {
            assembly {
                return(0, 0)
            }
        }
        return true;
    }
}

/// @dev Makes one call when it is paid or struck, and keeps the answer.
contract Reentrant {
    address private target;
    bytes private data;
    bytes public answer;

    function arm(address nextTarget, bytes calldata nextData) external {
        target = nextTarget;
        data = nextData;
    }

    function strike() public {
        address armed = target;
        delete target;
        if (armed != address(0)) (, answer) = armed.call(data);
    }

    receive() external payable {
        strike();
    }
}
