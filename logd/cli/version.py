"""`logd --version`."""

from importlib.metadata import version

import click

from logd.cli.output import show
from segments import record


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        slow = " (uncompiled, and so slower: install it again with a C compiler present)"
        show(f"logd {version('logd')}{slow if record.__file__.endswith('.py') else ''}")
        context.exit()


version_option = click.option(
    "--version", is_flag=True, is_eager=True, expose_value=False, callback=_show_version, help="Show the version."
)
