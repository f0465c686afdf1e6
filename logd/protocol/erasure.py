from logd.protocol.operations import Request


class Erase(Request[None]):
    pass
