"""`logd backup`."""

import click


@click.command()
def backup() -> None:
    raise NotImplementedError
