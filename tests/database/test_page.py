import os
import re
import subprocess
import sys


def test_the_pages_examples_hold(broker, tmp_path, pytestconfig):
    page = (pytestconfig.rootpath / "docs/databases.md").read_text()
    examples = "".join(re.findall(r"```python\n(.*?)```", page, re.S))
    assert "assert" in examples
    subprocess.run(
        [sys.executable, "-c", examples], cwd=tmp_path, env=os.environ | {"LOGD_URL": broker.url}, check=True
    )
