"""The plugin's tables. They stay on this host: the chain and `portable_state` hold the rest."""

from promus_core import Principal
from promus_core.state import State

_SCHEMA = [
    [
        # Logs that are still unopened. Of a stranger's there is only the place, with no data.
        """CREATE TABLE comms_sealed (
            token INTEGER NOT NULL, tenure INTEGER NOT NULL, block INTEGER NOT NULL,
            place INTEGER NOT NULL, data BLOB, PRIMARY KEY (token, tenure, block, place)
        ) WITHOUT ROWID""",
        # `woke_at` is null while a message has yet to wake the model, and 0 if it never will.
        """CREATE TABLE comms_messages (
            number INTEGER PRIMARY KEY, peer TEXT NOT NULL, outgoing INTEGER NOT NULL,
            id BLOB NOT NULL, at REAL NOT NULL, block INTEGER NOT NULL, depth INTEGER NOT NULL,
            status TEXT NOT NULL, text TEXT, files BLOB, pointer BLOB, problem TEXT,
            retry_at REAL NOT NULL DEFAULT 0, woke_at REAL, dropped INTEGER NOT NULL DEFAULT 0,
            UNIQUE (peer, outgoing, id)
        )""",
        "CREATE INDEX comms_messages_by_waking ON comms_messages (woke_at, peer)",
        # `due` is the chain's time at which a job next needs a look, or null for never.
        """CREATE TABLE comms_jobs (
            id INTEGER PRIMARY KEY, block INTEGER NOT NULL, own INTEGER NOT NULL,
            is_open INTEGER NOT NULL, due REAL, revision INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX comms_jobs_by_due ON comms_jobs (own, due)",
        # By terms too, since a reorganisation can give an id to another job.
        """CREATE TABLE comms_job_notes (
            id INTEGER, terms BLOB, name TEXT, peer TEXT NOT NULL, value NOT NULL,
            PRIMARY KEY (id, terms, name)
        )""",
    ]
]


def create_tables(state: State) -> None:
    state.migrate("plugin comms", _SCHEMA)


def forget_texts(state: State, principal: Principal) -> None:
    create_tables(state)
    with state.transaction():
        state.execute("DELETE FROM comms_messages WHERE peer = ?", (principal.key,))
        state.execute("DELETE FROM comms_job_notes WHERE peer = ?", (principal.key,))
