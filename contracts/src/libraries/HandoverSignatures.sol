// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

import {OwnershipProof} from "../interfaces/IERC7857.sol";

/// @notice What both parties agree to. ABI-encoded, it is the `nonce` of an ERC-7857 proof.
/// @param clone True for `iClone`, false for `iTransfer`.
/// @param deadline For using the proof, and for accepting the offer that it leaves open.
/// @param salt Tells apart clones that are otherwise alike.
struct Terms {
    uint256 agentId;
    uint64 epoch;
    address to;
    bool clone;
    uint64 deadline;
    bytes32 salt;
}

/// @notice The EIP-712 message behind `iTransfer` and `iClone`.
/// @dev OpenZeppelin's EIP712 caches the chain id in the code, which would then differ by chain.
library HandoverSignatures {
    bytes32 private constant DOMAIN_TYPE = keccak256(
        "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"
    );
    bytes32 private constant HANDOVER_TYPE = keccak256(
        "Handover(uint256 agentId,uint64 epoch,address to,bool clone,uint64 deadline,bytes32 salt,"
        "bytes32 agentHead,bytes32 bundleDigest,bytes receiverKey,bytes sealedKey)"
    );

    function digest(Terms memory terms, OwnershipProof calldata proof)
        internal
        view
        returns (bytes32)
    {
        bytes32 domain = keccak256(
            abi.encode(
                DOMAIN_TYPE,
                keccak256("PromusAgentNFT"),
                keccak256("1"),
                block.chainid,
                address(this)
            )
        );
        bytes32 message = keccak256(
            abi.encode(
                HANDOVER_TYPE,
                terms,
                proof.oldDataHash,
                proof.newDataHash,
                keccak256(proof.encryptedPubKey),
                keccak256(proof.sealedKey)
            )
        );
        return MessageHashUtils.toTypedDataHash(domain, message);
    }

    /// @dev The key is tried first: an EIP-7702 account has code, but may not speak ERC-1271.
    function signedBy(bytes32 hash, address signer, bytes memory signature)
        internal
        view
        returns (bool)
    {
        (address recovered, ECDSA.RecoverError failure,) = ECDSA.tryRecover(hash, signature);
        if (failure == ECDSA.RecoverError.NoError && recovered == signer) return true;
        return signer.code.length != 0
            && SignatureChecker.isValidERC1271SignatureNow(signer, hash, signature);
    }
}
