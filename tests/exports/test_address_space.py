import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_limit_on_address_space_is_an_error_and_not_an_abort():
    script = (
        "import resource; from billing.render.charts import picture; "
        "from billing.render.report import Chart; "
        "resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33)); picture(Chart('bars', 'Cost', []))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "InputError: charts cannot be drawn" in done.stderr
