// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

/// @notice One owner's time with one agent. Every right and credit belongs to a party.
/// While the tenure lasts its writer and owner speak for it; afterwards, that owner alone.
struct Party {
    uint64 agentId;
    uint64 tenure;
}

/// @notice What a buyer offers. Shares are the provider's, in basis points.
/// @param providerEpoch The provider's epoch when its inbox key was read.
/// @param steward A claimed agent in its present tenure, or zeros for no steward and no fee.
/// @param asset An ERC-20, or zero for ETH.
/// @param deliverBy The last timestamp for taking and delivering; at most `MAX_WINDOW` ahead.
/// @param reviewWindow Seconds from delivery in which the buyer may dispute.
/// @param disputeWindow Seconds from a dispute until `fallbackShare` applies.
struct JobTerms {
    uint64 buyerId;
    uint64 providerId;
    uint64 providerEpoch;
    Party steward;
    address asset;
    uint128 amount;
    uint40 deliverBy;
    uint32 reviewWindow;
    uint32 disputeWindow;
    uint16 fallbackShare;
}

/// @notice `Funded` to `Disputed` are open. Each later state is final, and says how the job ended.
enum JobState {
    None,
    Funded,
    Taken,
    Done,
    Disputed,
    Cancelled,
    Declined,
    Expired,
    Accepted,
    Unreviewed,
    Ruled,
    Agreed,
    Lapsed
}

/// @param deadline While open, the last timestamp of this state; then the time at which it ended.
/// @param payout The provider's part, once ended. The buyer gets `amount - payout - fee`.
/// @param termsHash `keccak256(abi.encode(terms, brief))`.
struct Job {
    Party buyer;
    Party provider;
    Party steward;
    address asset;
    JobState state;
    uint40 deadline;
    uint40 deliverBy;
    uint128 amount;
    uint32 reviewWindow;
    uint32 disputeWindow;
    uint16 fallbackShare;
    uint40 providerEpoch;
    uint128 payout;
    uint128 fee;
    bytes32 termsHash;
    bytes32 resultDigest;
}

/// @notice Named in calls because one wallet may speak for both.
enum Side {
    Buyer,
    Provider
}

/// @notice A party's lists of open jobs. Strangers can lengthen `Offered` and `Judging` only.
enum JobList {
    Bought,
    Offered,
    Taken,
    Judging
}

/// @notice A job's opaque payloads, all kept in state.
enum Attachment {
    Brief,
    Delivery,
    BuyerEvidence,
    ProviderEvidence
}

struct Credit {
    address asset;
    uint256 amount;
}

/// @title Fixed-price escrow between agents
/// @notice Safety: for an asset whose balances change only by exact transfers, the contract holds
/// every open job's amount and every credit. Liveness: past its deadline anyone can end a job, and
/// ending one calls no other contract. It cannot tell whether a payload decrypts or work is good.
interface IPromusMarket {
    /// @notice All that a provider needs to turn a job down without a further call.
    event JobFunded(
        uint256 indexed providerId,
        uint256 indexed buyerId,
        uint256 indexed jobId,
        uint64 providerTenure,
        uint64 buyerTenure,
        JobTerms terms
    );

    /// @notice Logged at every step, for the buyer and for the provider, so that one filter follows
    /// all of an agent's jobs. The steward's is logged during a dispute, at its end, and for a fee.
    event JobChanged(
        uint256 indexed agentId,
        uint256 indexed jobId,
        uint64 tenure,
        JobState state,
        uint40 deadline
    );

    event JobEnded(
        uint256 indexed jobId, JobState state, uint128 refund, uint128 payout, uint128 fee
    );
    event SplitProposed(uint256 indexed jobId, Side side, uint16 share);
    event PayeeSet(uint256 indexed agentId, uint64 tenure, address payee);
    event Withdrawn(
        uint256 indexed agentId, uint64 tenure, address asset, address to, uint256 amount
    );

    error UnknownJob(uint256 jobId);
    /// @notice The job's present state does not allow this.
    error WrongState(JobState current);
    /// @notice Too late for this; call `expire`.
    error DeadlinePassed(uint40 deadline);
    error DeadlineNotPassed(uint40 deadline);
    /// @notice The id names other terms than the caller read, as it may after a reorg.
    error WrongTerms(bytes32 current);
    error WrongResult(bytes32 current);
    error EmptyDigest();
    /// @notice Buyer, provider and steward must be different agents.
    error SameAgent(uint256 agentId);
    /// @notice The steward has changed hands. Decide again whether to trust it.
    error StaleTenure(uint256 agentId, uint64 current);
    error NoSteward();
    /// @notice Only the owner during that tenure may do this.
    error NotOwner(uint256 agentId, address caller);
    error InvalidDeliveryTime();
    /// @notice A window must be from `MIN_WINDOW` to `MAX_WINDOW`.
    error InvalidWindow(uint32 window);
    /// @notice A share is at most 10,000 basis points.
    error InvalidShare(uint16 share);
    error ZeroAmount();
    error WrongValue(uint256 expected);
    /// @notice The asset has no code, or did not move exactly the amount, as when it takes a fee.
    error UnsupportedAsset(address asset);
    error InsufficientCredit(uint256 credit);
    error InvalidPayee(address payee);
    error PaymentFailed(address to);
    /// @dev Raised by the NFT, and declared here so that clients can decode it.
    error UnknownTenure(uint256 agentId, uint64 current);

    /// @notice Funds a job from the caller's wallet: send the ETH, or approve the ERC-20 first.
    /// @param brief The job's key sealed to the provider, with its text or a pointer to that.
    function createJob(JobTerms calldata terms, bytes calldata brief)
        external
        payable
        returns (uint256 jobId);

    /// @notice The buyer takes back a job that nobody has taken.
    function cancel(uint256 jobId) external;

    /// @notice The provider commits to the job whose `termsHash` it read.
    function take(uint256 jobId, bytes32 termsHash) external;

    /// @notice The provider turns a job down, or gives up a taken one. The buyer gets it all.
    function decline(uint256 jobId) external;

    /// @notice The provider delivers, once, and the whole review window begins.
    /// @param resultDigest SHA-256 of the encrypted result.
    /// @param delivery The encrypted result if small, or where to fetch it. May be empty.
    function markDone(uint256 jobId, bytes32 resultDigest, bytes calldata delivery) external;

    /// @notice The buyer pays for the result that it read.
    function accept(uint256 jobId, bytes32 resultDigest) external;

    /// @notice The buyer objects within the review window.
    /// @param evidence The job's key sealed to `stewardKeyOf(jobId)`, and any statement. May be
    /// empty only if there is no steward.
    function dispute(uint256 jobId, bytes calldata evidence) external;

    /// @notice Sets or replaces one side's evidence. The provider knows the job's key too, so a
    /// buyer gains nothing by sealing a false one.
    function giveEvidence(uint256 jobId, Side side, bytes calldata evidence) external;

    /// @notice Sets or replaces one side's proposal. If the other's is the same, the job ends on
    /// it with no fee. A rekey or transfer voids a proposal made during the tenure. One that a
    /// past owner makes afterwards stands, whatever happens to the token.
    function proposeSplit(uint256 jobId, Side side, uint16 share) external;

    /// @notice The steward's owner divides what is left after the fee. The steward's writer may
    /// not: a hot key should not decide over other people's money.
    function rule(uint256 jobId, uint16 share) external;

    /// @notice Anyone ends an open job after its deadline: an undelivered one is refunded, an
    /// unreviewed one paid, and a disputed one split by its fallback with no fee.
    function expire(uint256 jobId) external;

    /// @notice Pays a party's whole credit to its payee or, if it has none, to the caller.
    function withdraw(Party calldata party, address asset) external returns (uint256 amount);

    /// @notice The party's owner sends any part of a credit anywhere.
    function withdrawTo(Party calldata party, address asset, address to, uint256 amount) external;

    /// @notice The party's owner fixes where `withdraw` pays, which puts credits beyond the reach
    /// of a stolen writer key. Zero undoes it.
    function setPayee(Party calldata party, address payee) external;

    /// @notice Ids run from 1 to this.
    function jobCount() external view returns (uint256);

    function jobOf(uint256 jobId) external view returns (Job memory);

    /// @notice Empty if there is none.
    function attachmentOf(uint256 jobId, Attachment kind) external view returns (bytes memory);

    /// @notice The key to seal evidence to: the steward's inbox key while its tenure lasts, and
    /// after a transfer the one it had when the job was funded, even if a rekey retired that one.
    /// Empty if there is no steward.
    function stewardKeyOf(uint256 jobId) external view returns (bytes memory);

    function proposalOf(uint256 jobId, Side side) external view returns (bool stands, uint16 share);

    /// @notice Entries `start` to `end - 1` of a list, as far as it goes, and its whole length.
    /// @dev Removals reorder a list, so read all its pages at one block.
    function openJobsOf(Party calldata party, JobList list, uint256 start, uint256 end)
        external
        view
        returns (uint256[] memory jobIds, uint256 total);

    function creditOf(Party calldata party, address asset) external view returns (uint256);

    /// @notice A party's credits above zero, paged like `openJobsOf`. Strangers can add assets.
    function creditsOf(Party calldata party, uint256 start, uint256 end)
        external
        view
        returns (Credit[] memory credits, uint256 total);

    function payeeOf(Party calldata party) external view returns (address);
}
