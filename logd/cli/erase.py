"""`logd erase`."""

import click


@click.command()
def erase() -> None:
    raise NotImplementedError
