"""Finding a field or a column by its name as someone typed it. Compiled."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from logd.protocol.errors import Invalid, did_you_mean


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """What "Account ID", " account id" and "account_id" have in common."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).strip()).casefold()


def find(wanted: str, names: Collection[str]) -> str | None:
    if wanted in names:
        return wanted
    target = plain(wanted)
    alike = [name for name in names if plain(name) == target]
    if len(alike) > 1:
        raise Invalid(f'has both "{alike[0]}" and "{alike[1]}". Spell "{wanted}" exactly as the one that you mean.')
    return alike[0] if alike else None


def missing(kind: str, wanted: str, names: Collection[str]) -> Invalid:
    hint = did_you_mean(wanted, names) or f" It has: {(', '.join(names) or 'none')[:200]}."
    return Invalid(f'has no {kind} "{wanted}".{hint}')
