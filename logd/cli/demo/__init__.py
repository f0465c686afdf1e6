"""`logd demo`: the script. What runs it is in stage.py."""

import click

from logd.cli.demo.stage import Stage, open_stage
from logd.cli.options import examples

_WRONG = 'account = movement.get("account", "?")'
_RIGHT = 'account = movement.get("account") or movement["holder"]'
_APRIL = '{"holder": "ana", "amount": -75, "at": "2027-04-03T11:00:00Z"}'


@click.command(epilog=examples("logd demo"))
def demo() -> None:
    """Play the story of a wrong statement and its replay, on a temporary broker.

    It prints each command that it runs, and leaves nothing behind.
    """
    with open_stage() as stage:
        _play(stage)


def _play(stage: Stage) -> None:
    stage.tell("A bank keeps its account movements in logd. First, a broker.")
    stage.start_broker()

    stage.tell("The movements of February and March go in.")
    stage.bring("movements.jsonl", "reporting.py")
    stage.run("logd topic create movements --partitions 1")
    stage.run("logd append movements movements.jsonl --time-field at")

    stage.tell('Reporting reads them into SQLite. March\'s statement is wrong: who is "?"')
    stage.run("python reporting.py")

    stage.tell("A field changed its name in the middle of March.")
    stage.run("logd topic formats movements")

    stage.tell("Reporting fixes its code, and asks for March again. Reading deleted nothing.")
    stage.edit("reporting.py", _WRONG, _RIGHT)
    stage.run("logd replay --group reporting --from 2027-03-01 --until 2027-04-01 --yes")

    stage.tell("The broker dies at the worst moment, and is started again.")
    stage.kill_broker()
    stage.start_broker()

    stage.tell("The replay was on disk. March's lines are cleared and written once more, and February's stay.")
    stage.run("python reporting.py")

    stage.tell("A new team gets the whole history, and nobody has to send it again.")
    stage.run("logd consume movements --group antifraud")

    stage.tell("April goes on. Reporting writes a line, and crashes before acknowledging it.")
    stage.run("logd append movements --time-field at", _APRIL)
    stage.run("python reporting.py --crash-before-acknowledging", killed=True)

    stage.tell("So the movement comes again. This time the crash comes after the acknowledgement.")
    stage.run("python reporting.py --crash-after-acknowledging", killed=True)

    stage.tell("Now it does not come again. It was delivered twice, and is in the statement once.")
    stage.run("python reporting.py")

    stage.tell("That broker was temporary. To start your own, run: logd serve")
