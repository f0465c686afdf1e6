"""`logd work`."""

import io
import os
import sys

import click

from logd import Client
from logd.cli import options
from logd.cli.connection import connect
from logd.cli.output import say, show_json
from logd.cli.values import GROUP, TOPIC, Checked
from logd.cli.work import handlers, running
from logd.cli.work.reporting import Tally, failures_said
from logd.client.jobs.shift import MAX_CONCURRENCY
from logd.protocol.errors import did_you_mean
from logd.protocol.results import GroupSettings
from logd.protocol.units import count_of


@click.command(
    epilog=options.examples(
        "logd work movements --group archive --no-follow -- sh -c 'cat > $LOGD_JOB_PARTITION-$LOGD_JOB_OFFSET.json'",
        "logd work movements --group printers --concurrency 8 --no-follow --handler tasks:show",
        note="A command finds its job in LOGD_JOB_KEY, _TOPIC, _GROUP, _PARTITION, _OFFSET, _ATTEMPT, _TIME and "
        "_HEADERS. A key that a variable cannot hold is in LOGD_JOB_KEY_BASE64 or LOGD_JOB_KEY_FILE.",
    )
)
@click.argument("topic", type=TOPIC)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@click.option("--group", "-g", type=GROUP, required=True, help="The work group. A new one starts at the beginning.")
@click.option("--handler", type=Checked("module:function", handlers.split), help="A Python function that takes a job.")
@click.option("--loop", type=click.Choice(handlers.LOOPS), help="The handler's event loop, if that is not clear.")
@click.option(
    "--concurrency", type=click.IntRange(1, MAX_CONCURRENCY), default=1, metavar="N", help="Jobs at once. Default: 1."
)
@click.option("--follow/--no-follow", default=True, help="Keep waiting for jobs (the default), or stop when idle.")
@options.as_json
@options.url
def work(
    topic: str,
    command: tuple[str, ...],
    group: str,
    handler: str | None,
    loop: str | None,
    concurrency: int,
    follow: bool,
    as_json: bool,
    url: str | None,
) -> None:
    """Run a topic's records as jobs, with a Python function or a command.

    A command runs without a shell, gets the value on standard input, and succeeds by exiting with 0. A job that fails
    is retried, and in the end becomes a dead letter. On Ctrl-C or SIGTERM, running jobs finish and the others are
    handed back. A second signal does not wait.
    """
    if bool(handler) == bool(command):
        raise click.UsageError("Say what runs the jobs in one way: --handler MODULE:FUNCTION, or -- COMMAND.")
    if loop and not handler:
        raise click.UsageError("--loop is for a --handler, not for a command.")
    if url:
        os.environ["LOGD_URL"] = url  # a job that appends means this broker too
    if handler:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)  # what a job prints must not wait for the worker's end
        function, loop = handlers.load(handler, loop)
    else:
        from logd.cli.work.processes import Command  # imports trio

        program = Command(command, group)
    with failures_said(), connect(url) as log:
        if not follow:
            log.topic(topic)
        tally = Tally(_settings(log, group).timeout_ms / 1000)
        worker = running.Assignment(url, topic, group, concurrency, follow, tally)
        try:
            if not handler:
                worker.run_command(program)
            elif loop == "trio":
                worker.run_under_trio(function)
            elif loop == "asyncio":
                worker.run_under_asyncio(function)
            else:
                worker.run_in_threads(log, function)
        except BaseException:
            if tally.started:
                say(f"This worker finished {count_of(tally.done, 'job')}.")
            raise
        failures = f", and {count_of(tally.failed, 'attempt')} failed" if tally.failed else ""
        say(f"This worker finished {count_of(tally.done, 'job')}{failures}.")
        if not worker.signals.stopping:  # a worker that is told to stop must not wait for an absent broker
            _say_what_is_left(log, group)
    if as_json:
        show_json(tally.summary(topic, group))


def _settings(log: Client, name: str) -> GroupSettings:
    groups = {each.name: each.settings for each in log.groups()}
    if name not in groups:
        say(f'Group "{name}" is new, and starts at the beginning.{did_you_mean(name, groups)}')
    return groups.get(name, GroupSettings())


def _say_what_is_left(log: Client, name: str) -> None:
    jobs = log.group(name).jobs
    if jobs and jobs.delayed:
        say(f'Group "{name}" has {count_of(jobs.delayed, "delayed job")}, not yet due.')
    if jobs and jobs.dead:
        say(f'Group "{name}" has {count_of(jobs.dead, "dead letter")}. See: logd dead list --group {name}')
