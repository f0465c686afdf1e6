from logd.protocol.operations import Request


class Capture(Request[None]):
    pass


Operation = Capture
