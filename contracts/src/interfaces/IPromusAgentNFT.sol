// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @notice All that an owner installs at once. Each digest is the SHA-256 of one raw IPFS block.
/// @param keystore Digest of the sealed keys; never zero.
/// @param agentHead Digest of the agent partition's root, or zero for no memory yet.
/// @param userHead Digest of the user partition's root, or zero for no memory yet.
/// @param writer The agent's own wallet; neither zero nor the owner.
/// @param inboxKey A 33-byte compressed secp256k1 public key. Only its form is checked.
/// @param activeHost The host that listens and spends, or zero for none.
struct Setup {
    bytes32 keystore;
    bytes32 agentHead;
    bytes32 userHead;
    address writer;
    bytes inboxKey;
    bytes32 activeHost;
}

/// @notice A token's whole state. It is unclaimed when `writer` is zero. Counters start at 1.
/// @param epoch Rises by one at each rekey, accepted offer or transfer.
/// @param tenure Rises by one at each transfer.
/// @param version Rises by one with each `HeadsChanged`.
/// @param changedAtBlock The block of the latest `HeadsChanged`, as the chain's RPC numbers it.
/// @param lastClaimant While unclaimed, the latest owner who had keys installed; otherwise zero.
struct Agent {
    address owner;
    bytes32 keystore;
    bytes32 agentHead;
    bytes32 userHead;
    address writer;
    bytes inboxKey;
    bytes32 activeHost;
    uint64 epoch;
    uint64 tenure;
    uint64 version;
    uint64 changedAtBlock;
    address lastClaimant;
}

/// @notice A bundle of the agent's memory, sealed to `to`. All fields are zero when there is none.
/// @param id Names this offer alone: making the same offer again gives another id.
/// @param deadline The last timestamp at which it can be accepted.
/// @param gatewayHint Where the bundle may be fetched, if the maker said. Untrusted text.
struct Offer {
    bytes32 id;
    address from;
    address to;
    uint64 deadline;
    bytes32 bundleDigest;
    string gatewayHint;
}

/// @notice What brought about a `HeadsChanged`.
enum Cause {
    Mint,
    Advance,
    Rekey,
    Accept,
    Transfer,
    Clone
}

/// @title What Promus adds to ERC-721 and ERC-7857
/// @notice The chain orders digests and decides who may write them. It cannot tell whether a block
/// is stored anywhere, or decrypts, or whether a former owner has forgotten what they read.
interface IPromusAgentNFT {
    /// @notice The one record of every change of heads, with the state after it.
    /// @param previousBlock The block of version - 1, which may be this one; zero at version 1.
    event HeadsChanged(
        uint256 indexed agentId,
        uint64 version,
        uint64 epoch,
        uint64 tenure,
        bytes32 keystore,
        bytes32 agentHead,
        bytes32 userHead,
        uint64 previousBlock,
        Cause cause
    );
    event Minted(uint256 indexed agentId, address indexed minter, bytes32 indexed salt);
    event KeysInstalled(
        uint256 indexed agentId, address indexed writer, uint64 epoch, bytes inboxKey
    );
    event KeystoreSet(uint256 indexed agentId, bytes32 keystore);
    event ActiveHostSet(uint256 indexed agentId, bytes32 activeHost);
    event Offered(
        uint256 indexed agentId,
        address indexed from,
        address indexed to,
        bytes32 offerId,
        bytes32 bundleDigest,
        uint64 deadline
    );
    event OfferCancelled(uint256 indexed agentId, bytes32 offerId);
    event OfferAccepted(uint256 indexed agentId, bytes32 offerId);

    /// @notice The caller has used this salt before, and got `agentId`.
    error AlreadyMinted(uint256 agentId);
    /// @notice Only the token's owner may do this.
    error NotOwner(uint256 agentId, address caller);
    /// @notice Only the token's writer or owner may do this.
    error NotWriter(uint256 agentId, address caller);
    /// @notice The token has no keys; its owner must `accept` an offer or `rekey`.
    error Unclaimed(uint256 agentId);
    /// @notice Another write landed first; merge with these heads and retry.
    error StaleHeads(bytes32 agentHead, bytes32 userHead);
    /// @notice The keystore has been replaced; start again from this one.
    error StaleKeystore(bytes32 keystore);
    /// @notice Both heads already have these values.
    error HeadsUnchanged();
    /// @notice Zero is reserved for "nothing here".
    error EmptyDigest();
    /// @notice A writer is neither zero nor the owner.
    error InvalidWriter(address writer);
    /// @notice An inbox key is 33 bytes and starts with 2 or 3.
    error InvalidInboxKey();
    /// @notice `account` is or was an agent's wallet, which must gain no power over tokens.
    error ForbiddenToWriter(address account);
    /// @notice The writer refused the gas money.
    error FundingFailed(address writer);
    /// @notice Tenures run from 1 to `current`.
    error UnknownTenure(uint256 agentId, uint64 current);
    /// @notice `caller` may not make, cancel or accept this offer.
    error NotPartyToOffer(uint256 agentId, address caller);
    /// @notice This offer cannot go to `to`.
    error InvalidOfferReceiver(address to);
    /// @notice The owner's own offer is open, and the last claimant may not displace it.
    error OwnerOfferOpen(bytes32 offerId);
    /// @notice The token has no offer.
    error NoOffer(uint256 agentId);
    /// @notice The offer has been replaced; review this one.
    error StaleOffer(bytes32 offerId);
    /// @notice This deadline is in the past.
    error DeadlinePassed(uint64 deadline);
    /// @notice A gateway hint has at most `limit` bytes.
    error HintTooLong(uint256 limit);

    /// @notice Gives the caller a new token, and sends any value on to its writer.
    /// @param salt Works once per caller, so that repeating an interrupted mint is safe.
    function mint(bytes32 salt, Setup calldata setup) external payable returns (uint256 agentId);

    /// @notice Moves the heads, if both still are what the caller built on. Writer or owner.
    /// @dev Store the blocks first. One head may keep its value; none may go back to zero.
    function advanceHeads(
        uint256 agentId,
        bytes32 expectedAgent,
        bytes32 expectedUser,
        bytes32 nextAgent,
        bytes32 nextUser
    ) external;

    /// @notice Names the one host that listens and spends, or none. Writer or owner.
    /// @dev Hosts obey this by agreement: they share a wallet, so the chain cannot tell them apart.
    function setActiveHost(uint256 agentId, bytes32 activeHost) external;

    /// @notice Replaces the keystore with one that holds the same keys. Owner only.
    /// @dev For adding a recipient. Removing one takes `rekey`, since old keystores stay readable.
    function setKeystore(uint256 agentId, bytes32 expected, bytes32 next) external;

    /// @notice Starts an epoch with `setup`, and sends any value on to its writer. Owner only.
    /// @dev Compares nothing, so a stolen writer cannot stall it by moving the heads. It ends any
    /// offer, and claims an unclaimed token.
    function rekey(uint256 agentId, Setup calldata setup) external payable;

    /// @notice Lets `to` accept the token with a bundle, in place of any earlier offer.
    /// @dev By the owner; or, while the token is unclaimed, by its last claimant to its owner. It
    /// grants no ERC-721 approval, carries no payment, and ends with the epoch.
    function offer(uint256 agentId, address to, bytes32 bundleDigest, uint64 deadline)
        external
        returns (bytes32 offerId);

    /// @notice `offer`, naming a gateway for a receiver who does not share the maker's store.
    function offerWithHint(
        uint256 agentId,
        address to,
        bytes32 bundleDigest,
        uint64 deadline,
        string calldata gatewayHint
    ) external returns (bytes32 offerId);

    /// @notice Ends the offer. By the owner, its maker or its receiver.
    function cancelOffer(uint256 agentId) external;

    /// @notice Takes the token, unless the caller has it already, and does what `rekey` does.
    /// @param offerId The offer that the caller reviewed, so that no other can be slipped in.
    function accept(uint256 agentId, bytes32 offerId, Setup calldata setup) external payable;

    /// @notice The token's whole state.
    function agentOf(uint256 agentId) external view returns (Agent memory);

    /// @notice The token that `minter` got with `salt`, whoever owns it now; zero if none.
    function tokenOf(address minter, bytes32 salt) external view returns (uint256 agentId);

    /// @notice Every token that `owner` has, in no fixed order.
    function tokensOf(address owner) external view returns (uint256[] memory agentIds);

    /// @notice The token's offer, even if its deadline has passed.
    function offerOf(uint256 agentId) external view returns (Offer memory);

    /// @notice Whether the token has an offer that can still be accepted.
    function hasOpenOffer(uint256 agentId) external view returns (bool);

    /// @notice The agent's wallet; zero while the token is unclaimed.
    function writerOf(uint256 agentId) external view returns (address);

    /// @notice Keep with this the rights that should end at a rekey or transfer.
    function epochOf(uint256 agentId) external view returns (uint64);

    /// @notice Keep with this the rights that should outlast a rekey but not a transfer.
    function tenureOf(uint256 agentId) external view returns (uint64);

    /// @notice Who owned the token during a past or the present tenure.
    function ownerOfTenure(uint256 agentId, uint64 tenure) external view returns (address);

    /// @notice Whether `account` is the token's writer or owner; false if there is no such token.
    function speaksFor(uint256 agentId, address account) external view returns (bool);
}
