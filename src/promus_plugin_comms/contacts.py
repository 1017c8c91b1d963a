"""The agents that may wake this one, and those that it ignores. Both come back with a restore."""

from collections.abc import Callable

import attrs

from promus_core import ConfigError, PluginContext
from promus_core.config import suggestion
from promus_core.events import EventQueue
from promus_core.naming import is_alias
from promus_plugin_comms.directory import Addressee, Directory, Party
from promus_plugin_comms.settings import LONGEST_NAME

SESSION = "messages"
"""A contact's one conversation with the agent."""

_PREFIX = "contact:"


@attrs.frozen
class Contact:
    ref: str
    tenure: int
    name: str | None
    blocked: bool


class Contacts:
    """Wherever a method takes `who`, that is a contact's name, `REF` or `REF#TENURE`."""

    def __init__(
        self, ctx: PluginContext, directory: Directory, on_block: Callable[[Party], None]
    ) -> None:
        self._ctx = ctx
        self._store = ctx.portable_state
        self._directory = directory
        self._on_block = on_block

    def entries(self) -> dict[Party, Contact]:
        found = {}
        for key, entry in sorted(self._store.items().items()):
            if key.startswith(_PREFIX):
                party = Party(*map(int, key.removeprefix(_PREFIX).split("#")))
                found[party] = Contact(self._directory.ref(party.token), party.tenure, **entry)
        return found

    def trusted(self) -> list[Party]:
        return [party for party, contact in self.entries().items() if not contact.blocked]

    def blocked(self) -> set[Party]:
        return {party for party, contact in self.entries().items() if contact.blocked}

    def includes(self, who: str) -> bool:
        """False for a listing's id or an ENS name, which would take the network to tell."""
        return not self._is_alias(who) and self.identify(who) in self.trusted()

    async def resolve(self, who: str) -> str:
        """`who` as `identify` and `remove` take it, with no listing's id or ENS name."""
        return await self._directory.resolve(who) if self._is_alias(who) else who

    def identify(self, who: str) -> tuple[int, int | None]:
        """A contact's reference means the owner who was trusted, and never a later one."""
        entries, who = self.entries(), who.strip()
        if ":" not in who:
            names = {each.name.casefold(): party for party, each in entries.items() if each.name}
            if who.casefold() not in names:
                raise ConfigError(
                    f"No contact has that name, and a reference looks like devnet:2. "
                    f"{suggestion(who, names) if names else ''}".strip()
                )
            return names[who.casefold()]
        token, tenure = self._directory.parse(who)
        known = (party.tenure for party in self.trusted() if party.token == token)
        return token, tenure or next(known, None)

    async def addressee(self, who: str) -> Addressee:
        token, tenure = self.identify(await self.resolve(who))
        if token == self._directory.own_token:
            raise ConfigError("That is this agent's own reference. Name another agent.")
        return await self._directory.addressee(token, tenure)

    async def add(self, who: str, name: str | None = None) -> Contact:
        """Trust the agent's present owner. The messages that it has sent are then opened."""
        party = (await self.addressee(who)).party
        with self._store.transaction():
            entries = self.entries()
            earlier = {each: entries[each] for each in entries if each.token == party.token}
            name = name or next((each.name for each in earlier.values()), None)
            if name is not None:
                _check_name(name := name.strip(), [entries[p] for p in entries.keys() - earlier])
            for each in earlier:
                self._store.delete(_key(each))
            return self._put(party, name, blocked=False)

    async def block(self, who: str) -> Contact:
        """Discard its waiting and future messages, and take no job from it."""
        token, tenure = self.identify(await self.resolve(who))
        party = Party(token, tenure or (await self._directory.record(token))["tenure"])
        with self._store.transaction():
            known = self.entries().get(party)
            self._on_block(party)
            self._silence(party)
            return self._put(party, known.name if known else None, blocked=True)

    def remove(self, who: str) -> Contact:
        """Make a stranger of a contact, or of a blocked agent."""
        token, tenure = self.identify(who)
        for party, contact in self.entries().items():
            if party.token == token and tenure in (None, party.tenure):
                self._store.delete(_key(party))
                self._silence(party)
                return contact
        raise ConfigError(f"{self._directory.ref(token)} is not in `promus contacts list`.")

    def _is_alias(self, who: str) -> bool:
        names = {each.name.casefold() for each in self.entries().values() if each.name}
        is_named = who.strip().casefold() in names
        return not is_named and is_alias(who.partition("#")[0], self._ctx.config)

    def _silence(self, party: Party) -> None:
        self._ctx.require(EventQueue).drop((self._directory.peer(party), SESSION))

    def _put(self, party: Party, name: str | None, *, blocked: bool) -> Contact:
        self._store.set(_key(party), {"name": name, "blocked": blocked})
        return Contact(self._directory.ref(party.token), party.tenure, name, blocked)


def _key(party: Party) -> str:
    return f"{_PREFIX}{party.token}#{party.tenure}"


def _check_name(name: str, others: list[Contact]) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()) or ":" in name:
        raise ConfigError(f"A contact's name is 1 to {LONGEST_NAME} characters, with no colon.")
    if any(name.casefold() == (other.name or "").casefold() for other in others):
        raise ConfigError(f"Another contact is called {name!r}. Choose another name.")
