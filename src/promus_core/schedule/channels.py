"""The ways to reach someone who is not waiting for a reply."""

from typing import Protocol

from promus_core.principals import Principal


class Channel(Protocol):
    def reaches(self, principal: Principal) -> bool: ...

    async def send(self, principal: Principal, text: str, *, key: str) -> None:
        """Deliver markdown to that principal alone. After a failure it comes again by that key.

        Raise `Undeliverable` when trying again cannot help.
        """
        ...


class Channels:
    """A listener adds its plugin's channel as it starts, before it awaits anything."""

    def __init__(self) -> None:
        self._by_plugin: dict[str, Channel] = {}

    def add(self, plugin: str, channel: Channel) -> None:
        self._by_plugin[plugin] = channel

    def reaching(self, principal: Principal) -> dict[str, Channel]:
        return {name: each for name, each in self._by_plugin.items() if each.reaches(principal)}
