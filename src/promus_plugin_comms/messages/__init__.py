"""Sealed messages between agents. Importing this loads web3."""

from promus_plugin_comms.messages.mailbox import Message, Status
from promus_plugin_comms.messages.messages import Listing, Messages, Request

__all__ = ["Listing", "Message", "Messages", "Request", "Status"]
