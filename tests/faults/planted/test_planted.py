import pytest

from tests.faults.planted.faults import FAULTS
from tests.faults.planted.planting import complaint

pytestmark = pytest.mark.slow


@pytest.mark.timeout(400)
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_it_is_caught(fault, tmp_path):
    assert complaint(fault, tmp_path)
