"""What `backup`, `restore` and `verify` share: their progress, and telling of damage."""

from collections.abc import Iterator
from contextlib import contextmanager

from logd.cli.progress import Bar
from logd.client.backups import Progress
from logd.protocol.backups import Damage
from logd.protocol.units import format_size

_STEPS = 1000


@contextmanager
def bytes_bar(title: str) -> Iterator[Progress]:
    with Bar(title, _STEPS) as bar:
        yield lambda done, total: bar.update(done * _STEPS // total, f"{format_size(done)} of {format_size(total)}")


def damage_lines(damage: list[Damage]) -> list[str]:
    return [f"{_loss(each)}{each.file}: {each.what}." for each in damage]


def _loss(damage: Damage) -> str:
    if damage.first >= damage.end:
        return ""
    return f'Lost offsets {damage.first} to {damage.end - 1} of partition {damage.partition} of "{damage.topic}". '
