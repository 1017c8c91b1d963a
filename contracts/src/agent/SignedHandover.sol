// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {
    AccessProof,
    IERC7857,
    IERC7857DataVerifier,
    OwnershipProof,
    TransferValidityProof,
    TransferValidityProofOutput
} from "../interfaces/IERC7857.sol";
import {Cause} from "../interfaces/IPromusAgentNFT.sol";
import {HandoverSignatures, Terms} from "../libraries/HandoverSignatures.sol";
import {Offers} from "./Offers.sol";

/// @notice ERC-7857's transfer and clone. There is no TEE and no ZK proof here: a "proof" is the
/// owner's and the receiver's signatures over a bundle's digest, and `oracleType` is ignored.
/// Nothing shows that the bundle holds the agent's memory. The receiver checks that, then signs.
/// @dev Each call takes one proof, since only the agent slot travels. Its `oldDataHash` is the agent
/// head, its `newDataHash` the bundle's digest, and its `nonce` the encoded `Terms`.
abstract contract SignedHandover is IERC7857, IERC7857DataVerifier, Offers {
    using HandoverSignatures for bytes32;

    uint256 private constant TERMS_BYTES = 6 * 32;

    mapping(address user => address) private _assistants;
    /// @dev Cloning leaves the epoch as it is, so only this stops a second use.
    mapping(bytes32 digest => bool) private _spentClones;

    /// @notice There is not exactly one proof, its nonce is no `Terms`, or its halves disagree.
    error MalformedProof();
    /// @notice The proof was made for another token, receiver or function.
    error WrongTerms();
    /// @notice The token has changed since the proof was made; sign again with these.
    error StaleProof(uint64 epoch, bytes32 agentHead);
    /// @notice This proof has made its clone.
    error ProofSpent();
    /// @notice `signer` did not sign this handover, for this contract on this chain.
    error InvalidSignature(address signer);

    /// @notice Transfers the token, unclaimed, and leaves the signed bundle on offer to `to`.
    /// @dev For the owner or an approved account. `to` has signed, so it gets no ERC-721 callback.
    function iTransfer(address to, uint256 agentId, TransferValidityProof[] calldata proofs)
        external
    {
        (Terms memory terms,,) = _verify(proofs);
        if (terms.clone || terms.agentId != agentId || terms.to != to) revert WrongTerms();

        address from = _update(to, agentId, msg.sender);
        emit Transferred(agentId, from, to);
        _offerBundle(agentId, from, terms, proofs[0].ownershipProof);
    }

    /// @notice Gives `to` a new, unclaimed token with the signed bundle on offer. Owner only.
    function iClone(address to, uint256 agentId, TransferValidityProof[] calldata proofs)
        external
        returns (uint256 cloneId)
    {
        _requireCallerOwns(agentId);
        (Terms memory terms, bytes32 digest,) = _verify(proofs);
        if (!terms.clone || terms.agentId != agentId || terms.to != to) revert WrongTerms();

        _spentClones[digest] = true;
        cloneId = _create(to);
        _records[cloneId].agentHead = _records[agentId].agentHead;
        _records[cloneId].lastClaimant = msg.sender;
        _beginEpoch(cloneId, Cause.Clone);
        emit Cloned(agentId, cloneId, msg.sender, to);
        _offerBundle(cloneId, msg.sender, terms, proofs[0].ownershipProof);
    }

    /// @notice Lets `assistant` sign for the caller as a receiver, and nothing else. Zero revokes.
    function delegateAccess(address assistant) external {
        _requireNotBarred(msg.sender, assistant);
        _assistants[msg.sender] = assistant;
        emit DelegateAccess(msg.sender, assistant);
    }

    /// @notice This contract checks the signatures itself.
    function verifier() external view returns (address) {
        return address(this);
    }

    /// @notice Reverts unless the proof is good now for the call that its terms describe.
    /// @dev Spends nothing, or a bystander could void a proof by checking it.
    function verifyTransferValidity(TransferValidityProof[] calldata proofs)
        external
        view
        returns (TransferValidityProofOutput[] memory outputs)
    {
        (,, address accessSigner) = _verify(proofs);
        OwnershipProof calldata ownership = proofs[0].ownershipProof;
        outputs = new TransferValidityProofOutput[](1);
        TransferValidityProofOutput memory output = outputs[0];
        output.oldDataHash = ownership.oldDataHash;
        output.newDataHash = ownership.newDataHash;
        output.sealedKey = ownership.sealedKey;
        output.encryptedPubKey = ownership.encryptedPubKey;
        output.wantedKey = proofs[0].accessProof.encryptedPubKey;
        output.accessAssistant = accessSigner;
        output.accessProofNonce = ownership.nonce;
        output.ownershipProofNonce = output.accessProofNonce;
    }

    /// @notice Who may sign for `user` as a receiver; zero if nobody.
    function getDelegateAccess(address user) public view returns (address) {
        address assistant = _assistants[user];
        return _barred[user][assistant] ? address(0) : assistant;
    }

    function _offerBundle(
        uint256 agentId,
        address from,
        Terms memory terms,
        OwnershipProof calldata ownership
    ) private {
        _openOffer(agentId, from, terms.to, ownership.newDataHash, terms.deadline);
        bytes[] memory sealedKeys = new bytes[](1);
        sealedKeys[0] = ownership.sealedKey;
        emit PublishedSealedKey(terms.to, agentId, sealedKeys);
    }

    function _verify(TransferValidityProof[] calldata proofs)
        private
        view
        returns (Terms memory terms, bytes32 digest, address accessSigner)
    {
        if (proofs.length != 1) revert MalformedProof();
        OwnershipProof calldata ownership = proofs[0].ownershipProof;
        AccessProof calldata access = proofs[0].accessProof;
        terms = _agreedTerms(ownership, access);

        Record storage record = _existingRecord(terms.agentId);
        if (terms.epoch != record.epoch || ownership.oldDataHash != record.agentHead) {
            revert StaleProof(record.epoch, record.agentHead);
        }
        if (terms.to == address(0)) revert ERC721InvalidReceiver(address(0));
        if (terms.to == record.writer) revert ForbiddenToWriter(terms.to);
        if (ownership.newDataHash == 0) revert EmptyDigest();
        _requireInTime(terms.deadline);

        digest = HandoverSignatures.digest(terms, ownership);
        if (_spentClones[digest]) revert ProofSpent();
        address owner = _ownerOf(terms.agentId);
        if (!digest.signedBy(owner, ownership.proof)) revert InvalidSignature(owner);
        accessSigner = _accessSigner(digest, terms.to, access.proof);
    }

    function _accessSigner(bytes32 digest, address receiver, bytes memory signature)
        private
        view
        returns (address)
    {
        if (digest.signedBy(receiver, signature)) return receiver;
        address assistant = getDelegateAccess(receiver);
        if (digest.signedBy(assistant, signature)) return assistant;
        revert InvalidSignature(receiver);
    }

    /// @dev ERC-7857 lets the receiver leave its key out. It signs the owner's choice either way.
    function _agreedTerms(OwnershipProof calldata ownership, AccessProof calldata access)
        private
        pure
        returns (Terms memory)
    {
        bool sameKey = access.encryptedPubKey.length == 0
            || keccak256(access.encryptedPubKey) == keccak256(ownership.encryptedPubKey);
        if (
            !sameKey || access.oldDataHash != ownership.oldDataHash
                || access.newDataHash != ownership.newDataHash
                || keccak256(access.nonce) != keccak256(ownership.nonce)
                || ownership.nonce.length != TERMS_BYTES
        ) revert MalformedProof();
        return abi.decode(ownership.nonce, (Terms));
    }
}
