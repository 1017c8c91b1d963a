// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

interface IArbSys {
    function arbBlockNumber() external view returns (uint256);
}

/// @notice The block number that `eth_getLogs` understands.
/// @dev On Arbitrum chains `block.number` is the parent chain's height.
library ChainHeight {
    address private constant ARB_SYS = address(100);

    /// @dev Far more than ArbSys needs, yet little to lose where the address holds something else.
    /// Starving the call to force the fallback leaves too little gas to finish the transaction.
    uint256 private constant ARB_SYS_GAS = 20_000;

    function current() internal view returns (uint48) {
        (bool answered, bytes memory answer) =
            ARB_SYS.staticcall{gas: ARB_SYS_GAS}(abi.encodeCall(IArbSys.arbBlockNumber, ()));
        if (answered && answer.length == 32) {
            uint256 height = abi.decode(answer, (uint256));
            if (height <= type(uint48).max) return uint48(height);
        }
        return uint48(block.number);
    }
}
