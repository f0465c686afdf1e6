import pytest

from tests.faults.fuzzing import campaign
from tests.faults.fuzzing.plan import Plan

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# About two thirds of what each target reaches. Much less means that its seeds no longer get past the first check.
EDGES = {
    "addresses": 25,
    "batches": 110,
    "codec": 80,
    "files": 280,
    "filters": 35,
    "frames": 14,
    "journal": 450,
    "kafka": 1800,
    "manifests": 100,
    "positions": 35,
    "reading": 170,
    "records": 110,
    "replies": 70,
    "requests": 2200,
    "segment": 180,
    "snapshots": 250,
    "times": 45,
    "units": 50,
}


def test_every_parser_gives_a_result_or_its_own_error_and_the_same_in_both_builds(tmp_path):
    reports = campaign.run(Plan(str(tmp_path), runs=1500))
    findings = [f"{name}: {finding}" for name, report in reports.items() for finding in report.findings]
    assert not findings, "\n\n".join(findings)
    assert {name: min(report.edges, EDGES[name]) for name, report in reports.items()} == EDGES


def test_each_kind_of_fault_is_noticed_with_the_input_that_shows_it(tmp_path):
    reports = campaign.run(Plan(str(tmp_path), runs=30, limit=0.5, module="tests.faults.fuzzing.planted"))
    assert {name: [each.summary.split(" at ")[0] for each in report.findings] for name, report in reports.items()} == {
        "exception": ["Fault: IndexError"],
        "swallowed": ["Fault: KeyError"],
        "crash": ["A crash in the search"],
        "loop": ["A hang in the search"],
        "wait": ["A hang in the search"],
        "allocation": ["Fault: MemoryError"],
        "difference": ["The builds differ"],
        "sound": [],
    }
    assert all(str(each).endswith(f"[{2**32}]") for report in reports.values() for each in report.findings)
