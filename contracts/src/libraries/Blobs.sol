// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @notice Keeps bytes in state as an account's code, at under a third of storage's gas per byte.
library Blobs {
    error BlobNotStored();

    /// @dev `data` must fit the limit on code size. A leading STOP keeps it from ever running.
    function write(bytes calldata data) internal returns (address blob) {
        // PUSH2 size, DUP1, PUSH1 10, PUSH0, CODECOPY, PUSH0, RETURN: all after these ten bytes.
        bytes memory creation =
            abi.encodePacked(hex"61", uint16(data.length + 1), hex"80600a5f395ff300", data);
        assembly ("memory-safe") {
            blob := create(0, add(creation, 32), mload(creation))
        }
        if (blob == address(0)) revert BlobNotStored();
    }

    function read(address blob) internal view returns (bytes memory data) {
        if (blob == address(0)) return data;
        data = new bytes(blob.code.length - 1);
        assembly ("memory-safe") {
            extcodecopy(blob, add(data, 32), 1, mload(data))
        }
    }
}
