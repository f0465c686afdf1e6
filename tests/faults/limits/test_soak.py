import pytest

from tests.faults.limits import chores
from tests.faults.limits.soak import SAMPLES, Sample, growing, soak


@pytest.mark.slow
def test_every_chore_of_the_mixed_load_works_beside_the_others(tmp_path):
    """Too short to judge memory by."""
    samples, done = soak(tmp_path, seconds=4)
    assert len(samples) == SAMPLES
    assert len(done) == len(chores.SECONDS_BETWEEN)


def test_a_steady_rise_is_a_leak_and_warming_up_or_a_spike_is_not():
    assert growing([Sample(at * 100_000, 20) for at in range(SAMPLES)]) == ["memory"]
    assert growing([Sample(0, at // 8) for at in range(SAMPLES)]) == ["descriptors"]
    assert growing([Sample(min(at, 30) * 10**6, 500 if at == SAMPLES - 1 else 20) for at in range(SAMPLES)]) == []
