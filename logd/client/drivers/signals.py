"""This must stay uncompiled."""


def let_signal_handlers_run() -> None:
    """Python runs them between bytecodes, so a thread that waits in compiled code has to come here now and then."""
