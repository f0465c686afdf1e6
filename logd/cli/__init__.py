"""The command line."""

import logging
from pathlib import Path

import click

from logd.protocol.addresses import parse_address


@click.group()
def main() -> None:
    """An append-only log broker."""


@main.command()
@click.option("--data", type=Path, default="logd-data")
@click.option("--listen", default="127.0.0.1:7420")
def serve(data: Path, listen: str) -> None:
    """Run the broker."""
    from logd import server

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    server.serve(data, parse_address(listen))
