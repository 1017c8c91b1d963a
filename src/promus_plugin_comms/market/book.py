"""Which jobs this agent has, when each needs a look, and what this host has noted about them.

The contract's state is the truth. Logs only say which job to read again.
"""

from typing import Any

import attrs

from promus_core import Chain, Peer, PluginContext
from promus_core.chain import MARKET, Batch, LogFilter, LogFollower
from promus_core.clock import Clock
from promus_core.locks import Locks
from promus_core.state import State
from promus_plugin_comms.directory import Directory, Party
from promus_plugin_comms.market.contract import Contract, JobList
from promus_plugin_comms.market.job import Job, JobState, Role

UNASKED = "funded unasked"

_OTHERS_AT_ONCE = 8


@attrs.frozen
class Due:
    id: int
    revision: int


class Book:
    def __init__(self, ctx: PluginContext, directory: Directory, contract: Contract) -> None:
        self._ctx = ctx
        self._state = ctx.require(State)
        self._directory = directory
        self._contract = contract

    async def catch_up(self) -> None:
        """The cursor stays on this host: a new one starts from the contract's lists."""
        ctx, me = self._ctx, await self._directory.me()
        chain = ctx.require(Chain)
        async with Locks(ctx.config.folder.locks).hold("comms-jobs"):
            stored = ctx.state.get("jobs cursor") or await self._begin(chain)
            follower = LogFollower(
                chain,
                LogFilter.of(MARKET, "JobChanged", agentId=me.token),
                cursor=stored["place"],
                start=stored["start"],
                clock=ctx.require(Clock),
            )
            async for batch in follower.catch_up():
                if batch.rewound_to is not None and batch.rewound_to <= stored["start"]:
                    await self._begin(chain)
                    return
                with self._state.transaction():
                    self._take_in(batch, me)
                    ctx.state.set("jobs cursor", {**stored, "place": batch.cursor})

    def ids(self, limit: int) -> list[int]:
        """Open jobs first, and of those the agent's own, so that no flood of offers hides them."""
        sql = "SELECT id FROM comms_jobs ORDER BY is_open DESC, own DESC, id DESC LIMIT ?"
        return [id for (id,) in self._state.execute(sql, (limit,))]

    def due(self, now: float) -> list[Due]:
        """All of the agent's own, and a few of those that strangers brought."""
        sql = "SELECT id, revision FROM comms_jobs WHERE own = ? AND due <= ? ORDER BY due LIMIT ?"
        rows = self._state.execute(sql, (1, now, -1))
        return [Due(*row) for row in rows + self._state.execute(sql, (0, now, _OTHERS_AT_ONCE))]

    def schedule(self, looked_at: Due, due: float | None) -> None:
        """Unless the job has changed during the look."""
        sql = "UPDATE comms_jobs SET due = ? WHERE id = ? AND revision = ?"
        self._state.execute(sql, (due, looked_at.id, looked_at.revision))

    def look_again(self, id: int | None = None) -> None:
        """At one job, or at all that are open."""
        condition, values = ("is_open", ()) if id is None else ("id = ?", (id,))
        self._look_again(condition, *values)

    def enter(self, job: Job) -> None:
        sql = """INSERT INTO comms_jobs VALUES (?, 0, ?, ?, 0, 0)
            ON CONFLICT DO UPDATE SET own = excluded.own, is_open = excluded.is_open"""
        self._state.execute(sql, (job.id, job.is_own, job.state.is_open))

    def remove(self, id: int) -> None:
        self._state.execute("DELETE FROM comms_jobs WHERE id = ?", (id,))

    def noted(self, job: Job, name: str) -> Any:
        sql = "SELECT value FROM comms_job_notes WHERE id = ? AND terms = ? AND name = ?"
        return self._state.value(sql, (job.id, job.terms_hash, name))

    def note(self, job: Job, name: str, value: str | bytes | int) -> None:
        other = job.parties[Role.PROVIDER if job.role is Role.BUYER else Role.BUYER]
        self.note_for(job.id, job.terms_hash, self._directory.peer(other), name, value)

    def note_for(self, id: int, terms: bytes, peer: Peer, name: str, value: object) -> None:
        with self._state.transaction():
            sql = "DELETE FROM comms_job_notes WHERE id = ? AND terms != ?"
            self._state.execute(sql, (id, terms))
            sql = "REPLACE INTO comms_job_notes VALUES (?, ?, ?, ?, ?)"
            self._state.execute(sql, (id, terms, name, peer.key, value))

    def was_funded_unasked(self, id: int) -> bool:
        """False too where this host does not know, as after a restore."""
        sql = "SELECT value FROM comms_job_notes WHERE id = ? AND name = ?"
        return 0 < id < 2**63 and bool(self._state.value(sql, (id, UNASKED)))

    async def _begin(self, chain: Chain) -> dict[str, Any]:
        block = max(await chain.block_number() - chain.network.confirmations, 0)
        lists = {which: await self._contract.open_jobs(which, block) for which in JobList}
        cursor = {"start": block, "place": None}
        with self._state.transaction():
            self._look_again("block >= ? OR is_open", block)
            for which, ids in lists.items():
                for id in ids:
                    self._changed(id, block, True, own=which in (JobList.BOUGHT, JobList.TAKEN))
            self._ctx.state.set("jobs cursor", cursor)
        return cursor

    def _take_in(self, batch: Batch, me: Party) -> None:
        if batch.rewound_to is not None:
            self._look_again("block >= ? OR is_open", batch.rewound_to)
        for event in MARKET.events("JobChanged", batch.logs):
            logged = event.arguments
            if logged["tenure"] == me.tenure:
                is_open = JobState.numbered(logged["state"]).is_open
                self._changed(logged["jobId"], event.log.block, is_open, own=False)

    def _changed(self, id: int, block: int, is_open: bool, *, own: bool) -> None:
        self._state.execute(
            """INSERT INTO comms_jobs VALUES (?, ?, ?, ?, 0, 0) ON CONFLICT DO UPDATE SET
            block = excluded.block, is_open = excluded.is_open, due = 0, revision = revision + 1""",
            (id, block, own, is_open),
        )

    def _look_again(self, condition: str, *values: object) -> None:
        sql = f"UPDATE comms_jobs SET due = 0, revision = revision + 1 WHERE {condition}"
        self._state.execute(sql, values)
