"""`logd demo`: the script. What runs it is in stage.py."""

import click

from logd.cli.options import examples
from logd.cli.stage import Stage, open_stage

MARCH = """\
{"id": 1, "account": "ana", "amount": 1800, "at": "2027-03-01T09:00:00Z"}
{"id": 2, "account": "ben", "amount": 950, "at": "2027-03-02T10:15:00Z"}
{"id": 3, "account": "ana", "amount": -40, "at": "2027-03-09T18:30:00Z"}
{"id": 4, "account": "eva", "amount": 2100, "at": "2027-03-15T08:00:00Z"}
{"id": 5, "account": "ben", "amount": -620, "at": "2027-03-28T12:45:00Z"}
"""


@click.command(epilog=examples("logd demo"))
def demo() -> None:
    """Play a short story on a temporary broker.

    It prints each command that it runs, and leaves nothing behind.
    """
    with open_stage() as stage:
        _play(stage)


def _play(stage: Stage) -> None:
    stage.tell("A bank keeps its account movements in logd. First, a broker.")
    stage.start_broker()

    stage.tell("March's movements go in. Each account's stay in order.")
    (stage.folder / "march.jsonl").write_text(MARCH)
    stage.run("logd append movements march.jsonl --key-field account --time-field at")

    stage.tell("Reporting reads them to make the statements.")
    stage.run("logd consume movements --group reporting")

    stage.tell("The broker remembers how far the group got, so nothing comes twice.")
    stage.run("logd consume movements --group reporting")

    stage.tell("Reporting had a bug, and needs March again. Reading deleted nothing.")
    stage.run("logd replay --group reporting --from 0")

    stage.tell("The broker dies at the worst moment, and is started again.")
    stage.kill_broker()
    stage.start_broker()

    stage.tell("The records and the replay were both on disk.")
    stage.run("logd consume movements --group reporting")

    stage.tell("A new team gets the whole history, and nobody has to send it again.")
    stage.run("logd consume movements --group antifraud")

    stage.tell("That broker was temporary. To start your own, run: logd serve")
