"""`logd limit`."""

import click

from logd import RateLimit
from logd.cli import options
from logd.cli.connection import connect
from logd.cli.output import say, show, show_json, table
from logd.cli.values import SIZE, Checked
from logd.protocol.names import check_name
from logd.protocol.units import count_of, format_size

_tenant = click.argument("tenant", type=Checked("tenant", lambda name: check_name("client", name)), required=False)
_default = click.option("--default", is_flag=True, help="In place of TENANT: each one with no limit of its own.")


@click.group(epilog=options.examples("logd limit set importer --records 500", "logd limit list"))
def limit() -> None:
    """Limit how fast each tenant may append. A tenant is a client's name."""


@limit.command(
    "set",
    epilog=options.examples(
        "logd limit set importer --records 500 --bytes 1MB", "logd limit set --default --bytes 50MB"
    ),
)
@_tenant
@_default
@click.option("--records", type=click.IntRange(1, 10**15), metavar="N", help="Records a second.")
@click.option("--bytes", "size", type=SIZE, help="Bytes a second, such as 1MB.")
@click.option("--unlimited", is_flag=True, help="No limit, whatever the default is.")
@options.as_json
@options.url
def change(
    tenant: str | None,
    default: bool,
    records: int | None,
    size: str | None,
    unlimited: bool,
    as_json: bool,
    url: str | None,
) -> None:
    """Set a tenant's rates. One that is left out has no limit.

    A client that goes faster is slowed, and fails once its timeout has passed.
    """
    _require_one(tenant, default)
    if unlimited == (records is not None or size is not None):
        raise click.UsageError("Give --records, --bytes or both, or else --unlimited.")
    with connect(url) as log:
        new = log.set_limit(tenant, records=records, bytes=size)
    who = f'"{tenant}"' if tenant else "Each tenant with no limit of its own"
    say(f"{who} may append {_in_words(new)}.")
    if as_json:
        show_json(new)


@limit.command("list", epilog=options.examples("logd limit list", "logd limit list --json"))
@options.as_json
@options.url
def list_all(as_json: bool, url: str | None) -> None:
    """List the limits."""
    with connect(url) as log:
        limits = log.limits()
    if as_json:
        for each in limits:
            show_json(each)
    elif limits:
        rows = [(each.tenant or "(default)", each.records, each.bytes and format_size(each.bytes)) for each in limits]
        show(*table(["TENANT", "RECORDS/S", "BYTES/S"], rows))
    else:
        say("There are no limits. To set one, run: logd limit set TENANT --records N")


@limit.command(epilog=options.examples("logd limit set importer --records 500", "logd limit delete importer"))
@_tenant
@_default
@options.as_json
@options.url
def delete(tenant: str | None, default: bool, as_json: bool, url: str | None) -> None:
    """Delete a tenant's limit, so that the default applies to it."""
    _require_one(tenant, default)
    with connect(url) as log:
        old = next((each for each in log.limits() if each.tenant == tenant), RateLimit(tenant))
        log.delete_limit(tenant)
    what = f'the limit of "{tenant}"' if tenant else "the default limit"
    say(f"Deleted {what}, which was to append {_in_words(old)}.")
    if as_json:
        show_json(old)


def _require_one(tenant: str | None, default: bool) -> None:
    if default == (tenant is not None):
        raise click.UsageError("Give either a TENANT or --default.")


def _in_words(limit: RateLimit) -> str:
    rates = [count_of(limit.records, "record")] if limit.records else []
    rates += [format_size(limit.bytes)] if limit.bytes else []
    return f"{' and '.join(rates)} a second" if rates else "at any rate"
