from logd.client.session import Flow, Session


def backup(session: Session) -> Flow[None]:
    raise NotImplementedError
