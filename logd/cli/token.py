"""`logd token`."""

import click

from logd import NotFound
from logd.cli import options
from logd.cli.asking import agreed
from logd.cli.connection import connect
from logd.cli.output import say, show, show_json, table
from logd.cli.values import SIZE, Checked
from logd.protocol.errors import did_you_mean
from logd.protocol.names import check_name
from logd.protocol.operations import Right

_name = click.argument("name", type=Checked("name", lambda name: check_name("token", name)))
_ON_THE_FOLDER = "--url file:./ledger"


@click.group(epilog=options.examples(f"logd token create operator --admin {_ON_THE_FOLDER}"))
def token() -> None:
    """Say who may do what. Once there is a token, every client needs one, in LOGD_TOKEN.

    The owner of the data folder needs none with --url file:DIR, whether the broker is running or not.
    """


@token.command(
    epilog=options.examples(
        f"logd token create accounts --append --topic movements --records 500 {_ON_THE_FOLDER}",
        f"logd token create reporting --read --topic movements --group 'reporting*' {_ON_THE_FOLDER}",
    )
)
@_name
@click.option("--append", is_flag=True, help="It may append, which can create a topic.")
@click.option("--read", is_flag=True, help="It may read, consume and run jobs.")
@click.option("--admin", is_flag=True, help="Both of those, and it may change, replay and delete.")
@click.option("--topic", multiple=True, metavar="GLOB", help="Only these topics. It may be repeated.")
@click.option("--group", multiple=True, metavar="GLOB", help="Only these groups. It may be repeated.")
@click.option("--records", type=click.IntRange(1, 10**15), metavar="N", help="Records that it may append a second.")
@click.option("--bytes", "size", type=SIZE, help="Bytes that it may append a second.")
@options.as_json
@options.url
def create(
    name: str,
    append: bool,
    read: bool,
    admin: bool,
    topic: tuple[str, ...],
    group: tuple[str, ...],
    records: int | None,
    size: str | None,
    as_json: bool,
    url: str | None,
) -> None:
    """Create a token, and print its secret, which cannot be shown again."""
    chosen: dict[Right, bool] = {"append": append, "read": read, "admin": admin}
    if not (rights := [right for right, given in chosen.items() if given]):
        raise click.UsageError("Give at least one of --append, --read and --admin.")
    with connect(url) as log:
        first = not log.tokens()
        new = log.create_token(name, rights, topic=topic or "*", group=group or "*", records=records, bytes=size)
    show_json(new.info, secret=new.secret) if as_json else show(new.secret)
    say(f'Created token "{name}". Give it to its client as LOGD_TOKEN; it cannot be shown again.')
    if first:
        say("From now on every client needs a token. The data folder's owner does not, with: --url file:DIR")


@token.command("list", epilog=options.examples("logd token list", "logd token list --json"))
@options.as_json
@options.url
def list_all(as_json: bool, url: str | None) -> None:
    """List the tokens. Their rates are in: logd limit list"""
    with connect(url) as log:
        tokens = log.tokens()
    if as_json:
        for each in tokens:
            show_json(each)
    elif tokens:
        rows = [(t.name, " ".join(t.rights), " ".join(t.topics), " ".join(t.groups), t.created) for t in tokens]
        show(*table(["TOKEN", "RIGHTS", "TOPICS", "GROUPS", "CREATED"], rows))
    else:
        say("There are no tokens. To make one, run: logd token create NAME --admin")


@token.command(
    epilog=options.examples(
        f"logd token create intern --read {_ON_THE_FOLDER}", f"logd token revoke intern --yes {_ON_THE_FOLDER}"
    )
)
@_name
@options.yes
@options.dry_run
@options.as_json
@options.url
def revoke(name: str, yes: bool, dry_run: bool, as_json: bool, url: str | None) -> None:
    """Delete a token, and end its connections."""
    with connect(url) as log:
        known = {each.name: each for each in log.tokens()}
        if name not in known:
            raise NotFound(f'Token "{name}" does not exist.{did_you_mean(name, known)} To see them: logd token list')
        if agreed(f'Clients with token "{name}" will be disconnected and refused.', yes=yes, dry_run=dry_run):
            log.revoke_token(name)
            say(f'Revoked token "{name}".')
    if as_json:
        show_json(known[name], dry_run=dry_run)
