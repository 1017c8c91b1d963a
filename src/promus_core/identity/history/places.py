"""Which of the places that keep an agent's blocks can be reached now."""

import asyncio

import attrs

from promus_core.errors import StorageError
from promus_core.identity.history.published import Published
from promus_core.storage import CheckedStore, StoreTarget, Target


@attrs.frozen
class Place:
    """`name` is a replica's URL, and None for the own store. A `problem` says why it is down."""

    name: str | None
    target: Target
    has_roots: bool = False
    problem: str | None = None


async def reach_places(published: Published) -> list[Place]:
    """The own store, and then each replica."""
    roots = set(published.token.heads.values())

    async def reach(name: str | None, target: Target) -> Place:
        try:
            return Place(name, target, await target.held(roots) == roots)
        except StorageError as error:
            return Place(name, target, problem=str(error))

    own = reach(None, StoreTarget(published.store.own))
    return list(await asyncio.gather(own, *(reach(*each) for each in published.replicas.items())))


def reachable_store(published: Published, places: list[Place]) -> CheckedStore:
    """It leaves out what is down, so that a block which it lacks is known to be missing."""
    return published.store.without([place.target.reader for place in places if place.problem])
