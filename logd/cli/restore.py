"""`logd restore`."""

import click


@click.command()
def restore() -> None:
    raise NotImplementedError
