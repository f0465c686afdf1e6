"""A sample of what `python -m tests.faults.damage` does in full."""

from random import Random

import pytest

from tests.faults.damage.specimens import grow
from tests.faults.damage.sweep import attempt, cases

pytestmark = pytest.mark.slow

# How many blows each kind of file takes, and the outcomes that these must reach.
KINDS = {
    "active segment": (30, {"records lost", "nothing lost"}),
    "sealed segment": (25, {"records lost"}),
    "rewritten segment": (25, {"records lost"}),
    "dead letters": (20, {"records lost"}),
    "index": (20, {"nothing lost"}),
    "journal": (35, {"changes lost", "nothing lost"}),
    "both of journal": (35, {"changes lost", "nothing lost"}),
    "snapshot": (20, {"nothing lost"}),
    "both of snapshot": (25, {"state lost"}),
    "backup": (10, {"nothing lost"}),
    "both of backup": (10, {"state lost"}),
    **dict.fromkeys(["acknowledged", "guarded", "lock"], (10, {"nothing lost"})),
    **dict.fromkeys(["clients", "damaged", "reserve", "torn-frame"], (4, {"nothing lost"})),
}


@pytest.fixture(scope="module")
def every_case(tmp_path_factory):
    return cases(grow(tmp_path_factory.mktemp("specimens")), seed=0)


def test_the_specimens_have_every_kind_of_file(every_case):
    assert {each.kind for each in every_case} == KINDS.keys()


@pytest.mark.parametrize("kind", KINDS)
def test_damage_leaves_the_right_data_or_a_report_of_exactly_what_is_gone(every_case, kind, tmp_path):
    count, expected = KINDS[kind]
    outcomes = set()
    for case in Random(0).sample([each for each in every_case if each.kind == kind], count):
        print(case)
        outcomes.add(attempt(case, tmp_path / "case"))
    assert outcomes >= expected
