import numpy as np
import pytest
from scipy.signal import lfilter

from exod.numeric.filters import first_order


@pytest.mark.parametrize("seed", range(5))
def test_first_order_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    values, (present, previous, pole) = rng.normal(size=200), rng.uniform(-1, 1, 3)
    expected = lfilter([present, previous], [1.0, -pole], values)
    assert first_order(values, present, previous, pole) == pytest.approx(expected)
