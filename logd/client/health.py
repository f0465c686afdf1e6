from logd.client.session import Flow, Session


def status(session: Session) -> Flow[None]:
    raise NotImplementedError
