import re
import subprocess

import pytest


@pytest.mark.peers
def test_the_pages_examples_print_what_it_shows(broker, pytestconfig):
    page = (pytestconfig.rootpath / "docs/http.md").read_text().replace("localhost:7421", broker.http)
    lines = "".join(re.findall(r"```console\n(.*?)```", page, re.S)).splitlines()
    script = "".join(f"{line[2:]}; echo\n" for line in lines if line.startswith("$ "))
    printed = subprocess.check_output(["sh", "-ec", f"export no_proxy='*'\n{script}"], text=True)
    assert printed.split() == [line for line in lines if not line.startswith("$ ")]
