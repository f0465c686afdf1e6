"""The command line. Each command has a file of its own."""

import signal

import click

from logd.cli import (
    append,
    backup,
    consume,
    dead,
    demo,
    erase,
    group,
    limit,
    read,
    replay,
    restore,
    serve,
    status,
    token,
    topic,
    verify,
    work,
)
from logd.cli.interrupts import handling
from logd.cli.options import examples
from logd.cli.output import say
from logd.cli.version import version_option
from logd.protocol.errors import Error


class Program(click.Group):
    """Turns each way that a command can end into an exit code and at most one message."""

    def invoke(self, context: click.Context) -> None:
        try:
            with handling(signal.default_int_handler):
                super().invoke(context)
        except BrokenPipeError:
            context.exit(0)  # whoever was reading has all that they wanted
        except KeyboardInterrupt:
            say("Interrupted.")
            context.exit(1)
        except Error as error:
            say(*f"Error: {error}".split("\n"))
            context.exit(1)


@click.group(
    "logd",
    cls=Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        serve.serve,
        append.append,
        read.read,
        consume.consume,
        replay.replay,
        work.work,
        dead.dead,
        topic.topic,
        group.group,
        limit.limit,
        token.token,
        status.status,
        erase.erase,
        backup.backup,
        restore.restore,
        verify.verify,
        demo.demo,
    ],
    epilog=examples(
        "logd serve",
        "logd append movements march.jsonl --key-field account",
        "logd consume movements --group reporting",
        "logd replay --group reporting --from 0",
    ),
)
@version_option
def main() -> None:
    """An append-only log broker: append over TCP, consume by group, replay from 0."""
