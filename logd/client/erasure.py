from logd.client.session import Flow, Session


def erase(session: Session) -> Flow[None]:
    raise NotImplementedError
