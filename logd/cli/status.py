"""`logd status`."""

import click


@click.command()
def status() -> None:
    raise NotImplementedError
