"""A pooled engine for test databases. Starting a backend costs more than most of their queries."""

from sqlalchemy import create_engine, event


def create_pooled_engine(url):
    """Return an engine whose every checkout has the session state of a new connection.

    `alter database` and `alter role` do not reach its open connections.
    """
    engine = create_engine(
        url, pool_size=3, max_overflow=-1, pool_pre_ping=True, hide_parameters=True
    )

    @event.listens_for(engine, "reset")
    def reset_session(connection, record, state):
        if not state.terminate_only:
            connection.cursor_factory = None
            connection.reset()  # DISCARD ALL

    return engine
