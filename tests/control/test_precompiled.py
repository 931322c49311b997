import subprocess
import sys

from exod.control.precompile import precompile
from tests.control.processes import watched
from tests.estimation.test_precompile import signatures


def loaded_late():
    precompile()
    before, loop = signatures(), watched()
    assert loop.controller.comparison()().forecast
    loop.hand_over().run(60)
    return [name for name, count in signatures().items() if count != before[name]]


def test_no_forecast_or_handover_waits_for_the_compiler():
    code = f"from tests.control.test_precompiled import *; print({loaded_late.__name__}())"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
