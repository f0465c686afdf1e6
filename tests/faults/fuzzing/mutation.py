"""Changing an input as a tree, so that most changes get past the decoder to the code behind it."""

from collections import defaultdict
from copy import deepcopy
from random import Random

from msgspec.msgpack import decode, encode

from segments.record import MAX_TIME, MIN_TIME

EXTREMES = [-(2**63), -1, 0, 2**31 - 1, 2**32, MAX_TIME, 2**62, 2**63 - 1, 2**64 - 1]
_NUMBERS = [*EXTREMES, -2, 1, 2, 3, 2**15 - 1, 2**31, 2**40, 2**62 - 1, 2**63, -(2**31), -(2**62), MIN_TIME]
_ODD = [None, True, 0, 0.5, float("nan"), float("inf"), "", "\0", "é" * 999, "x" * 32_767, b"", [], {}, [[]]]


def places(tree, path=()):
    """Each value's container and key, and its path, in which all the items of a long list count as one."""
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        here = (*path, key if isinstance(key, str) or not path else None)
        yield tree, key, here
        if isinstance(tree[key], dict | list):
            yield from places(tree[key], here)


def extremes(seed):
    """The seed, with each of its numbers and nils in turn at each extreme."""
    tree = decode(seed)
    for container, key, _ in places(tree):
        if (old := container[key]) is None or type(old) is int:
            for container[key] in EXTREMES:
                yield encode(tree)
            container[key] = old


def descendants(seeds, fits, count, longest, random):
    """Inputs that depend on nothing but `random`, and so are not guided by coverage."""

    def splice(data, _):
        at = random.randint(0, len(data))
        return data[:at] + random.randbytes(random.choice([0, 1, 1, 4])) + data[at + random.choice([0, 1, 1, 4]) :]

    mutator, made = Mutator(seeds, fits, splice), []
    for _ in range(count):
        made.append(mutator(random.choice(random.choice([seeds, made or seeds])), longest, random.getrandbits(32)))
    return made


class Mutator:
    """`mutate_bytes` is libFuzzer's, which knows what the code has been comparing its input with."""

    def __init__(self, seeds, fits, mutate_bytes):
        self._fits = fits
        self._mutate_bytes = mutate_bytes
        self._seen = defaultdict(list)  # the seeds' values, by path
        for seed in seeds:
            for container, key, path in places(decode(seed)):
                self._seen[path].append(container[key])

    def __call__(self, data, longest, seed):
        random = Random(seed)
        for _ in range(10 if self._fits(data) else 0):
            tree = decode(data)
            for _ in range(random.choice([1, 1, 2, 4])):
                container, key, path = random.choice(list(places(tree)))
                container[key] = deepcopy(self._changed(random, container[key], path))
            if len(changed := encode(tree)) <= longest and self._fits(changed):
                return changed
        return data

    def _changed(self, random, value, path):
        chance = random.random()
        if chance < 0.06:
            return random.choice(_ODD)
        if chance < 0.2 or value is None:
            return random.choice(self._seen.get(path) or _NUMBERS)
        match value:
            case bool():
                return not value
            case int():
                near = random.choice([value, random.choice(_NUMBERS)]) + random.choice([-1, 0, 0, 1])
                return min(max(near, min(EXTREMES)), max(EXTREMES))
            case bytes():
                return self._mutate_bytes(value, len(value) + 64)
            case str() if chance < 0.6:
                return random.choice(self._seen.get(path) or [""])
            case str():
                return self._changed(random, value.encode(), None) if chance > 0.97 else self._text(value)
            case list():
                at, pool = random.randint(0, len(value)), self._seen.get((*path, None), []) + value
                added = random.choices(pool or _NUMBERS, k=random.choice([0, 1, 1, 3]))
                return value[:at] + added + value[at + (not added) :]
            case dict() if value:
                dropped = random.choice(list(value))
                return {key: each for key, each in value.items() if key != dropped}
        return random.choice(_ODD)

    def _text(self, text):
        return self._mutate_bytes(text.encode(), len(text.encode()) + 16).decode(errors="replace")
