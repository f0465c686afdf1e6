from logd.protocol.operations import Request


class Status(Request[None]):
    pass


Operation = Status
