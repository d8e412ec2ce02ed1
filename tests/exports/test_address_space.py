import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_chart_is_drawn_under_a_limit_on_address_space():
    script = (
        "import resource; from billing.render.charts import picture; "
        "from billing.render.report import Chart; "
        "resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)); print(picture(Chart('bars', 'Cost', [])).png[:4])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "PNG" in done.stdout, done.stderr
