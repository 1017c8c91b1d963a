// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @notice Only `Pending` ever changes. `None` is what an unknown id would have.
enum CommitmentState {
    None,
    Pending,
    Revealed,
    Violated,
    Expired
}

/// @notice What the agent commits to. The attester signs this very struct, by EIP-712.
/// @param intentHash See `intentHashOf`. An agent can commit to each hash once.
/// @param reasoningDigest Digest of the stored reasoning; never zero.
/// @param delay Seconds from the commit until the window opens.
/// @param duration Seconds from then until the window closes.
/// @param venue The one account trusted to report execution or drift, or zero for none.
/// @param sequence The signature's nonce: `countOf(agentId)` before this commit.
/// @param deadline The last timestamp at which the signature can be used.
struct Attestation {
    uint256 agentId;
    bytes32 intentHash;
    bytes32 reasoningDigest;
    uint32 delay;
    uint32 duration;
    address attester;
    address venue;
    uint64 sequence;
    uint64 deadline;
}

/// @notice The window includes both `opensAt` and `closesAt`. Ids start at 1.
struct Commitment {
    uint64 id;
    uint64 agentId;
    uint40 committedAt;
    uint40 opensAt;
    uint40 closesAt;
    CommitmentState state;
    address attester;
    bool executed;
    address venue;
    bytes32 intentHash;
    bytes32 reasoningDigest;
}

/// @notice How many commitments are in each state. `kept` counts `Revealed`, executed or not.
struct Tally {
    uint64 pending;
    uint64 kept;
    uint64 violated;
    uint64 expired;
}

/// @notice Apart, so that contracts which pass these on can declare them too.
interface IPulseErrors {
    /// @notice Nobody has made a commitment with this id.
    error UnknownCommitment(uint256 id);
    /// @notice The commitment has ended in this state.
    error NotPending(CommitmentState state);
    /// @notice The commitment has been executed, and works only once.
    error AlreadyExecuted(uint256 id);
    /// @notice The window has not opened.
    error TooEarly(uint40 opensAt);
    /// @notice The window has closed.
    error TooLate(uint40 closesAt);
    /// @notice The window has not closed.
    error NotOverdue(uint40 closesAt);
    /// @notice The nonce and action are not the committed ones. Nothing was recorded.
    error WrongIntent(uint256 id);
    /// @notice The nonce and action are the committed ones, so there is no drift to record.
    error NoDrift(uint256 id);
    /// @notice The commitment names another venue, or none.
    error WrongVenue(address venue);
    /// @notice Send more gas: publishing the outcome must have its chance.
    error GasBelowFloor(uint256 floor);
}

/// @title Commit before acting
/// @notice It shows that an agent named an action in advance and later disclosed the same one. It
/// cannot show that the action was wise, or that the agent did nothing else.
interface IPulse is IPulseErrors {
    event Committed(
        uint256 indexed id,
        uint256 indexed agentId,
        address indexed attester,
        bytes32 intentHash,
        bytes32 reasoningDigest,
        uint40 opensAt,
        uint40 closesAt,
        address venue
    );
    /// @notice Logged once for each commitment that ends.
    /// @param action What was shown: the wrong action if `Violated`, and nothing if `Expired`.
    event Settled(
        uint256 indexed id,
        uint256 indexed agentId,
        CommitmentState state,
        bytes32 nonce,
        bytes action
    );
    event Executed(uint256 indexed id, uint256 indexed agentId, address indexed venue);
    event Published(uint256 indexed id, uint256 indexed agentId, uint256 indexed listingId);
    /// @notice Publishing failed. The outcome stands, and `publish` says why or tries again.
    event PublicationDeferred(uint256 indexed agentId);

    /// @notice The agent has committed to this hash before, as `id`.
    error AlreadyCommitted(uint256 id);
    /// @notice Another commit landed first. Have the attester sign for this sequence.
    error StaleSequence(uint256 sequence);
    /// @notice The attestation's deadline is in the past.
    error AttestationExpired(uint64 deadline);
    /// @notice `attester` did not sign these terms for this contract and chain.
    error InvalidAttestation(address attester);
    /// @notice The delay is at least `minDelay`, the duration at least 1, and both at most `max`.
    error InvalidWindow(uint256 minDelay, uint256 max);
    /// @notice Neither the intent's hash nor the reasoning's digest may be zero.
    error EmptyDigest();
    /// @notice The listing is not this agent's, and has never had an outcome of it.
    error NotAgentsListing(uint256 agentId, uint256 listingId);

    /// @notice Makes a commitment. Writer or owner.
    /// @dev Save the nonce and action first: without them it can only end in a penalty.
    /// @param signature The attester's, from a key or by ERC-1271.
    function commit(Attestation calldata terms, bytes calldata signature)
        external
        returns (uint256 id);

    /// @notice Within the window, anyone's right reveal makes it `Revealed`. A wrong one makes it
    /// `Violated` if the caller is the writer or owner, and otherwise reverts.
    function reveal(uint256 id, bytes32 nonce, bytes calldata action)
        external
        returns (CommitmentState state);

    /// @notice Reveals if need be, and records that the action is being carried out. Venue only.
    function execute(uint256 id, bytes32 nonce, bytes calldata action) external;

    /// @notice Does what `actor`'s own wrong reveal would. Venue only.
    function recordDrift(uint256 id, bytes32 nonce, bytes calldata action, address actor) external;

    /// @notice Ends a pending commitment whose window has closed. Anyone may.
    function expire(uint256 id) external;

    /// @notice Expires those of `ids` that can be, and skips the rest, so that sweepers may race.
    function expireMany(uint256[] calldata ids) external returns (uint256 expired);

    /// @notice Gives the agent's listing, if any, up to `limit` outcomes that it lacks. Anyone may.
    /// @dev Always oldest first, so that no reward can be published ahead of an earlier penalty.
    function publish(uint256 agentId, uint256 limit) external returns (uint256 published);

    /// @notice `publish`, also for a listing that has had some outcomes and was then unlinked.
    function publishTo(uint256 agentId, uint256 listingId, uint256 limit)
        external
        returns (uint256 published);

    /// @notice How many of the agent's outcomes the listing lacks.
    function backlogOf(uint256 agentId, uint256 listingId) external view returns (uint256);

    /// @notice Reverts as `execute` would for the commitment's state and window.
    function requireExecutable(uint256 id) external view;

    /// @notice `keccak256(abi.encode(agentId, nonce, action))`.
    function intentHashOf(uint256 agentId, bytes32 nonce, bytes calldata action)
        external
        pure
        returns (bytes32);

    /// @notice The EIP-712 digest that the attester signs.
    function digestOf(Attestation calldata terms) external view returns (bytes32);

    function commitmentOf(uint256 id) external view returns (Commitment memory);

    /// @notice Finds a commitment again after a crash or a reorg; zero if it was never made.
    function idOf(uint256 agentId, bytes32 intentHash) external view returns (uint256 id);

    /// @notice The highest id so far.
    function lastId() external view returns (uint64);

    /// @notice How many commitments the agent has made.
    function countOf(uint256 agentId) external view returns (uint256);

    /// @notice The agent's commitments with sequences from `start` to before `end`, if they exist.
    function commitmentsOf(uint256 agentId, uint256 start, uint256 end)
        external
        view
        returns (Commitment[] memory);

    /// @notice Everyone's pending commitments with ids from `start` to before `end`.
    function pendingBetween(uint256 start, uint256 end) external view returns (Commitment[] memory);

    /// @notice The agent's counters under one attester, or under all of them for address zero.
    function tallyOf(uint256 agentId, address attester) external view returns (Tally memory);

    /// @notice 100 for each kept, -1000 for each violated and -500 for each expired in `tallyOf`.
    function scoreOf(uint256 agentId, address attester) external view returns (int256);

    /// @notice How many of the kept in `tallyOf` were executed, on the word of `venue`.
    /// @dev There is no total across venues, because an agent can name itself as one.
    function executionsOf(uint256 agentId, address attester, address venue)
        external
        view
        returns (uint256);
}
