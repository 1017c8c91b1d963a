// SPDX-License-Identifier: MIT
pragma solidity ^0.8.28;

import {Strings} from "@openzeppelin/contracts/utils/Strings.sol";

import {IIdentityRegistry, IReputationRegistry} from "../interfaces/IERC8004.sol";

/// @title The ERC-8004 Reputation Registry, for local chains
/// @notice It has the public deployment's names, events and revert strings, but no admin or proxy.
/// @dev Installed by setting an account's code, so it relies on no constructor.
contract ReputationRegistry is IReputationRegistry {
    struct Feedback {
        int128 value;
        uint8 decimals;
        bool revoked;
        string tag1;
        string tag2;
    }

    struct Responses {
        uint64 total;
        mapping(address responder => uint64) by;
    }

    struct Found {
        address client;
        uint64 index;
        Feedback feedback;
    }

    event NewFeedback(
        uint256 indexed agentId,
        address indexed clientAddress,
        uint64 feedbackIndex,
        int128 value,
        uint8 valueDecimals,
        string indexed indexedTag1,
        string tag1,
        string tag2,
        string endpoint,
        string feedbackURI,
        bytes32 feedbackHash
    );
    event FeedbackRevoked(
        uint256 indexed agentId, address indexed clientAddress, uint64 indexed feedbackIndex
    );
    event ResponseAppended(
        uint256 indexed agentId,
        address indexed clientAddress,
        uint64 feedbackIndex,
        address indexed responder,
        string responseURI,
        bytes32 responseHash
    );

    /// @dev Raised by the Identity Registry, and declared here so that clients can decode it.
    error ERC721NonexistentToken(uint256 tokenId);

    /// @dev Where testnets have it.
    address private constant IDENTITY = 0x8004A818BFB912233c491871b3d84c89A494BD9e;
    uint8 private constant MOST_DECIMALS = 18;
    int128 private constant LARGEST_VALUE = 1e38;

    mapping(uint256 agentId => address[]) private _clients;
    mapping(uint256 agentId => mapping(address client => Feedback[])) private _feedback;
    mapping(uint256 agentId => mapping(address client => mapping(uint64 index => Responses)))
        private _responses;

    function giveFeedback(
        uint256 agentId,
        int128 value,
        uint8 valueDecimals,
        string memory tag1,
        string memory tag2,
        string memory endpoint,
        string memory feedbackURI,
        bytes32 feedbackHash
    ) external {
        uint64 index = _append(agentId, Feedback(value, valueDecimals, false, tag1, tag2));
        emit NewFeedback(
            agentId,
            msg.sender,
            index,
            value,
            valueDecimals,
            tag1,
            tag1,
            tag2,
            endpoint,
            feedbackURI,
            feedbackHash
        );
    }

    function revokeFeedback(uint256 agentId, uint64 feedbackIndex) external {
        Feedback storage feedback = _existing(agentId, msg.sender, feedbackIndex);
        require(!feedback.revoked, "Already revoked");
        feedback.revoked = true;
        emit FeedbackRevoked(agentId, msg.sender, feedbackIndex);
    }

    function appendResponse(
        uint256 agentId,
        address clientAddress,
        uint64 feedbackIndex,
        string memory responseURI,
        bytes32 responseHash
    ) external {
        _existing(agentId, clientAddress, feedbackIndex);
        require(bytes(responseURI).length != 0, "Empty URI");
        Responses storage responses = _responses[agentId][clientAddress][feedbackIndex];
        ++responses.total;
        ++responses.by[msg.sender];
        emit ResponseAppended(
            agentId, clientAddress, feedbackIndex, msg.sender, responseURI, responseHash
        );
    }

    /// @notice The mean of the matching values, truncated to their most frequent decimals.
    function getSummary(
        uint256 agentId,
        address[] memory clientAddresses,
        string memory tag1,
        string memory tag2
    ) external view returns (uint64 count, int128 summaryValue, uint8 summaryValueDecimals) {
        require(clientAddresses.length != 0, "clientAddresses required");
        return _mean(_search(agentId, clientAddresses, tag1, tag2, false));
    }

    function readFeedback(uint256 agentId, address clientAddress, uint64 feedbackIndex)
        external
        view
        returns (
            int128 value,
            uint8 valueDecimals,
            string memory tag1,
            string memory tag2,
            bool isRevoked
        )
    {
        Feedback storage feedback = _existing(agentId, clientAddress, feedbackIndex);
        return (feedback.value, feedback.decimals, feedback.tag1, feedback.tag2, feedback.revoked);
    }

    /// @notice No clients means all of them, and an empty tag matches any.
    function readAllFeedback(
        uint256 agentId,
        address[] memory clientAddresses,
        string memory tag1,
        string memory tag2,
        bool includeRevoked
    )
        external
        view
        returns (
            address[] memory clients,
            uint64[] memory feedbackIndexes,
            int128[] memory values,
            uint8[] memory valueDecimals,
            string[] memory tag1s,
            string[] memory tag2s,
            bool[] memory revokedStatuses
        )
    {
        if (clientAddresses.length == 0) {
            clientAddresses = _clients[agentId];
        }
        Found[] memory found = _search(agentId, clientAddresses, tag1, tag2, includeRevoked);
        clients = new address[](found.length);
        feedbackIndexes = new uint64[](found.length);
        values = new int128[](found.length);
        valueDecimals = new uint8[](found.length);
        tag1s = new string[](found.length);
        tag2s = new string[](found.length);
        revokedStatuses = new bool[](found.length);
        for (uint256 i = 0; i < found.length; ++i) {
            clients[i] = found[i].client;
            feedbackIndexes[i] = found[i].index;
            values[i] = found[i].feedback.value;
            valueDecimals[i] = found[i].feedback.decimals;
            tag1s[i] = found[i].feedback.tag1;
            tag2s[i] = found[i].feedback.tag2;
            revokedStatuses[i] = found[i].feedback.revoked;
        }
    }

    /// @notice A zero client, a zero index or no responders each mean all of them.
    function getResponseCount(
        uint256 agentId,
        address clientAddress,
        uint64 feedbackIndex,
        address[] memory responders
    ) public view returns (uint64 count) {
        if (clientAddress == address(0)) {
            address[] memory clients = _clients[agentId];
            for (uint256 i = 0; i < clients.length; ++i) {
                count += getResponseCount(agentId, clients[i], 0, responders);
            }
        } else if (feedbackIndex == 0) {
            for (uint64 index = getLastIndex(agentId, clientAddress); index > 0; --index) {
                count += getResponseCount(agentId, clientAddress, index, responders);
            }
        } else {
            Responses storage responses = _responses[agentId][clientAddress][feedbackIndex];
            if (responders.length == 0) return responses.total;
            for (uint256 i = 0; i < responders.length; ++i) {
                count += responses.by[responders[i]];
            }
        }
    }

    function getClients(uint256 agentId) external view returns (address[] memory) {
        return _clients[agentId];
    }

    function getLastIndex(uint256 agentId, address clientAddress) public view returns (uint64) {
        return uint64(_feedback[agentId][clientAddress].length);
    }

    function getIdentityRegistry() external pure returns (address) {
        return IDENTITY;
    }

    function getVersion() external pure returns (string memory) {
        return "2.0.0";
    }

    function _append(uint256 agentId, Feedback memory feedback) private returns (uint64 index) {
        require(feedback.decimals <= MOST_DECIMALS, "too many decimals");
        require(
            -LARGEST_VALUE <= feedback.value && feedback.value <= LARGEST_VALUE, "value too large"
        );
        require(
            !IIdentityRegistry(IDENTITY).isAuthorizedOrOwner(msg.sender, agentId),
            "Self-feedback not allowed"
        );
        _feedback[agentId][msg.sender].push(feedback);
        index = getLastIndex(agentId, msg.sender);
        if (index == 1) _clients[agentId].push(msg.sender);
    }

    function _existing(uint256 agentId, address client, uint64 index)
        private
        view
        returns (Feedback storage)
    {
        require(index > 0, "index must be > 0");
        require(index <= getLastIndex(agentId, client), "index out of bounds");
        return _feedback[agentId][client][index - 1];
    }

    function _search(
        uint256 agentId,
        address[] memory clients,
        string memory tag1,
        string memory tag2,
        bool includeRevoked
    ) private view returns (Found[] memory found) {
        uint256 count = 0;
        for (uint256 i = 0; i < clients.length; ++i) {
            count += getLastIndex(agentId, clients[i]);
        }
        found = new Found[](count);

        count = 0;
        for (uint256 i = 0; i < clients.length; ++i) {
            Feedback[] storage given = _feedback[agentId][clients[i]];
            for (uint64 j = 0; j < given.length; ++j) {
                Feedback memory feedback = given[j];
                if (feedback.revoked && !includeRevoked) continue;
                if (!_matches(tag1, feedback.tag1) || !_matches(tag2, feedback.tag2)) continue;
                found[count++] = Found(clients[i], j + 1, feedback);
            }
        }
        assembly ("memory-safe") {
            mstore(found, count)
        }
    }

    function _matches(string memory wanted, string memory tag) private pure returns (bool) {
        return bytes(wanted).length == 0 || Strings.equal(wanted, tag);
    }

    function _mean(Found[] memory found) private pure returns (uint64, int128, uint8) {
        if (found.length == 0) return (0, 0, 0);

        int256 sum = 0;
        uint256[] memory uses = new uint256[](MOST_DECIMALS + 1);
        for (uint256 i = 0; i < found.length; ++i) {
            sum += found[i].feedback.value * _scale(found[i].feedback.decimals);
            ++uses[found[i].feedback.decimals];
        }
        uint8 usual = 0;
        for (uint8 decimals = 1; decimals <= MOST_DECIMALS; ++decimals) {
            if (uses[decimals] > uses[usual]) usual = decimals;
        }
        return (uint64(found.length), int128(sum / int256(found.length) / _scale(usual)), usual);
    }

    function _scale(uint8 decimals) private pure returns (int256) {
        return int256(10 ** uint256(MOST_DECIMALS - decimals));
    }
}
