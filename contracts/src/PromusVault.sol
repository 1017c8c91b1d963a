// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {IERC721} from "@openzeppelin/contracts/token/ERC721/IERC721.sol";
import {IERC721Receiver} from "@openzeppelin/contracts/token/ERC721/IERC721Receiver.sol";
import {EnumerableSet} from "@openzeppelin/contracts/utils/structs/EnumerableSet.sol";

import {AgentAware} from "./AgentAware.sol";
import {IIdentityRegistry} from "./interfaces/IERC8004.sol";

/// @notice Who holds an agent's listing: nobody who counts, the agent's owner, or the vault.
enum Custody {
    None,
    Simple,
    Vault
}

/// @title Ties an ERC-8004 listing to an agent, and can hold it for whoever owns that agent
/// @notice Anyone can write an agent's name in a listing and send it to that agent's owner. Only a
/// link here shows that the owner agreed. Listing ids start at 0, and agent ids at 1.
/// @dev No proxy or admin. It approves nobody, since any approval is enough to take a listing.
contract PromusVault is AgentAware, IERC721Receiver {
    using EnumerableSet for EnumerableSet.AddressSet;

    event Linked(uint256 indexed agentId, uint256 indexed listingId);
    event Withdrawn(uint256 indexed agentId, uint256 indexed listingId, address to);
    event OperatorSet(
        uint256 indexed agentId, address indexed operator, uint64 epoch, bool allowed
    );

    /// @notice Only the agent's owner may do this.
    error NotOwner(uint256 agentId, address caller);
    /// @notice Only the listing's holder may link it.
    error NotHolder(uint256 listingId, address caller);
    /// @notice Only the agent's owner, writer and operators may set the URI.
    error NotOperator(uint256 agentId, address caller);
    /// @notice The vault holds no listing for this agent.
    error NotInVault(uint256 agentId);
    /// @notice The vault holds this listing for the agent already. Withdraw it first.
    error AlreadyInVault(uint256 listingId);
    /// @notice This listing has never been linked to an agent.
    error NeverLinked(uint256 listingId);
    /// @notice The agent is on offer, and its listing goes with it. Cancel the offer first.
    error HandoverOpen(uint256 agentId);
    /// @notice The listing's wallet is the agent's writer, or is unset.
    error WalletNotStale(address wallet);
    /// @notice The vault takes only the registry's tokens, with `abi.encode(agentId)` as data.
    error InvalidDeposit();

    /// @dev In `_linkLastsFor`: every tenure, since the vault holds the listing.
    uint64 private constant EVERY_TENURE = type(uint64).max;

    IIdentityRegistry public immutable registry;

    /// @notice The agent that a listing was last linked to; zero if none. See `agentOf`.
    mapping(uint256 listingId => uint256 agentId) public lastAgentOf;
    mapping(uint256 agentId => uint256 listingId) private _lastListingOf;
    /// @dev A tenure, or zero for no link. Without it, whoever came to hold a former listing could
    /// rewrite it and send it back, and it would pass for one that the present owner had linked.
    mapping(uint256 agentId => uint64 tenure) private _linkLastsFor;
    mapping(uint256 agentId => mapping(uint64 epoch => EnumerableSet.AddressSet)) private
        _operators;

    constructor(IIdentityRegistry identityRegistry) {
        registry = identityRegistry;
    }

    /// @notice Makes a new listing in vault custody, with no wallet yet. Owner only.
    function register(uint256 agentId, string calldata uri) external returns (uint256 listingId) {
        _requireOwner(agentId, msg.sender);
        listingId = registry.register(uri);
        _link(agentId, listingId, EVERY_TENURE);
        // The registry takes its caller for the wallet, and payments to the vault would be lost.
        registry.unsetAgentWallet(listingId);
    }

    /// @notice Links a listing in simple custody, in place of any other. By the owner of both.
    /// @dev The link ends when the agent changes hands.
    function link(uint256 agentId, uint256 listingId) external {
        _requireOwner(agentId, msg.sender);
        if (registry.ownerOf(listingId) != msg.sender) revert NotHolder(listingId, msg.sender);
        _link(agentId, listingId, AGENTS.tenureOf(agentId));
    }

    /// @notice Links and deposits a listing that the agent's owner sends with `safeTransferFrom`.
    /// @param data `abi.encode(agentId)`.
    function onERC721Received(
        address operator,
        address from,
        uint256 listingId,
        bytes calldata data
    ) external returns (bytes4) {
        if (msg.sender != address(registry)) revert InvalidDeposit();
        bool registering = operator == address(this) && from == address(0);
        if (!registering) {
            if (data.length != 32) revert InvalidDeposit();
            uint256 agentId = abi.decode(data, (uint256));
            _requireOwner(agentId, from);
            _link(agentId, listingId, EVERY_TENURE);
        }
        return this.onERC721Received.selector;
    }

    /// @notice Sends a listing out, for the owner of the agent that it was last linked to.
    /// @dev Sent to that owner, it stays linked, in simple custody. Sent elsewhere, it does not.
    function withdraw(uint256 listingId, address to) external {
        uint256 agentId = lastAgentOf[listingId];
        if (agentId == 0) revert NeverLinked(listingId);
        _requireOwner(agentId, msg.sender);
        if (registry.ownerOf(listingId) != address(this)) revert NotInVault(agentId);
        // An offer to the owner moves nothing, and a previous owner can keep one open for ever.
        if (AGENTS.hasOpenOffer(agentId) && AGENTS.offerOf(agentId).to != msg.sender) {
            revert HandoverOpen(agentId);
        }

        if (_lastListingOf[agentId] == listingId) {
            if (to != msg.sender) {
                delete _linkLastsFor[agentId];
            } else if (_linkLastsFor[agentId] == EVERY_TENURE) {
                _linkLastsFor[agentId] = AGENTS.tenureOf(agentId);
            }
        }
        emit Withdrawn(agentId, listingId, to);
        registry.safeTransferFrom(address(this), to, listingId);
    }

    /// @notice Points the listing at another registration file. Owner, writer or operator.
    function setURI(uint256 agentId, string calldata uri) external {
        if (!AGENTS.speaksFor(agentId, msg.sender) && !_operatorsNow(agentId).contains(msg.sender))
        {
            revert NotOperator(agentId, msg.sender);
        }
        registry.setAgentURI(_held(agentId), uri);
    }

    /// @notice Lets `operator` set the URI until the next rekey or transfer. Owner only.
    function setOperator(uint256 agentId, address operator, bool allowed) external {
        _requireOwner(agentId, msg.sender);
        EnumerableSet.AddressSet storage operators = _operatorsNow(agentId);
        bool changed = allowed ? operators.add(operator) : operators.remove(operator);
        if (changed) emit OperatorSet(agentId, operator, AGENTS.epochOf(agentId), allowed);
    }

    /// @notice Sets one of the listing's metadata entries. Owner only.
    function setMetadata(uint256 agentId, string calldata key, bytes calldata value) external {
        _requireOwner(agentId, msg.sender);
        registry.setMetadata(_held(agentId), key, value);
    }

    /// @notice Makes the agent's present writer the listing's `agentWallet`. Owner only.
    /// @param signature The writer's, of the registry's `AgentWalletSet` with the vault as `owner`.
    function setAgentWallet(uint256 agentId, uint256 deadline, bytes calldata signature) external {
        _requireOwner(agentId, msg.sender);
        address writer = AGENTS.writerOf(agentId);
        if (writer == address(0)) revert Unclaimed(agentId);
        registry.setAgentWallet(_held(agentId), writer, deadline, signature);
    }

    /// @notice Unsets an `agentWallet` that is no longer the agent's writer. Anyone may.
    /// @dev The registry sees neither a rekey nor a handover, so it cannot do this itself.
    function unsetStaleWallet(uint256 agentId) external {
        uint256 listingId = _held(agentId);
        address wallet = registry.getAgentWallet(listingId);
        if (wallet == address(0) || wallet == AGENTS.writerOf(agentId)) {
            revert WalletNotStale(wallet);
        }
        registry.unsetAgentWallet(listingId);
    }

    /// @notice The agent's listing. Its id means nothing, and is zero, if `custody` is `None`.
    function listingOf(uint256 agentId) public view returns (Custody custody, uint256 listingId) {
        listingId = _lastListingOf[agentId];
        uint64 tenure = _linkLastsFor[agentId];
        if (tenure != 0 && lastAgentOf[listingId] == agentId) {
            address holder = registry.ownerOf(listingId);
            if (tenure == EVERY_TENURE && holder == address(this)) {
                return (Custody.Vault, listingId);
            }
            if (tenure == AGENTS.tenureOf(agentId) && holder == _ownerOf(agentId)) {
                return (Custody.Simple, listingId);
            }
        }
        return (Custody.None, 0);
    }

    /// @notice The agent whose listing this is now; zero if none.
    function agentOf(uint256 listingId) external view returns (uint256 agentId) {
        agentId = lastAgentOf[listingId];
        (Custody custody, uint256 current) = listingOf(agentId);
        return custody != Custody.None && current == listingId ? agentId : 0;
    }

    /// @notice Who may set the URI in this epoch, besides the owner and the writer.
    function operatorsOf(uint256 agentId) external view returns (address[] memory) {
        return _operatorsNow(agentId).values();
    }

    function _link(uint256 agentId, uint256 listingId, uint64 tenure) private {
        (Custody custody, uint256 current) = listingOf(agentId);
        if (custody == Custody.Vault && current != listingId) revert AlreadyInVault(current);
        _lastListingOf[agentId] = listingId;
        _linkLastsFor[agentId] = tenure;
        lastAgentOf[listingId] = agentId;
        emit Linked(agentId, listingId);
    }

    function _held(uint256 agentId) private view returns (uint256) {
        (Custody custody, uint256 listingId) = listingOf(agentId);
        if (custody != Custody.Vault) revert NotInVault(agentId);
        return listingId;
    }

    function _operatorsNow(uint256 agentId)
        private
        view
        returns (EnumerableSet.AddressSet storage)
    {
        return _operators[agentId][AGENTS.epochOf(agentId)];
    }

    function _requireOwner(uint256 agentId, address account) private view {
        if (account != _ownerOf(agentId)) revert NotOwner(agentId, account);
    }

    function _ownerOf(uint256 agentId) private view returns (address) {
        return IERC721(address(AGENTS)).ownerOf(agentId);
    }
}
