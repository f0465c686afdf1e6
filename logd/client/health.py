from logd.client.session import Flow, Session
from logd.protocol.health import Health, Status


def status(session: Session) -> Flow[Health]:
    """Every group's and topic's figures, and the findings. Its `healthy` is false if one of them needs a person."""
    return session.ask(Status())
