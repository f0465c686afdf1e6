import pytest

from tests.faults.planted.faults import FAULTS, SIMULATION
from tests.faults.planted.planting import complaint, planted

every_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)


@every_fault
def test_it_still_has_its_place(fault):
    assert fault.wrong in planted(fault)


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("fault", [each for each in FAULTS if each.check is SIMULATION], ids=lambda fault: fault.name)
def test_it_is_caught(fault, tmp_path):
    """A fault on real processes is left to the command, since timing decides when it shows."""
    assert complaint(fault, tmp_path)
