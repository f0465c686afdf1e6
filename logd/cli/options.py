"""The options and help that several commands share."""

import click

from logd.cli.values import NATURAL, URL, ZONE

POSITIONS = (
    "POS is start, end, an offset (42), each partition's last records (-10), a time ago (-2h) or an ISO date or time."
)

url = click.option(
    "--url", type=URL, help="The broker, or file:DIR for none. Default: LOGD_URL, else logd://127.0.0.1:7420."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object per line.")
tz = click.option("--tz", type=ZONE, help="The zone of times that name none, such as Europe/Madrid. Default: UTC.")
partition = click.option("--partition", type=NATURAL, metavar="N", help="Only this partition.")
follow = click.option("--follow", "-f", is_flag=True, help="Keep waiting for new records.")
limit = click.option("--max", "limit", type=click.IntRange(0), metavar="N", help="Stop after N records.")
yes = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would happen, and change nothing.")


def examples(*commands: str, note: str = "") -> str:
    """The end of a command's help. click does not wrap a paragraph that begins with a backspace."""
    return "\n".join([note, "", "\b", "Examples:", *(f"  $ {command}" for command in commands)])
