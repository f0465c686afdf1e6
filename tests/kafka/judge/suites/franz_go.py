"""The tests in franz-go's `pkg/kgo` that talk to a broker. A subtest counts as a test."""

import json
import os
import re
import subprocess
from pathlib import Path

MODULE = "github.com/twmb/franz-go@v1.22.3"
UNSUPPORTED = {
    "transactions": ["TestTxn*"],
    "share groups": ["TestShareGroup*", "TestConsumeRegexShare*"],
    "the KIP-848 group protocol": ["Test848*", "*/848", "*/848/*"],
    "an internal topic, such as __consumer_offsets": ["TestConsumeRegex"],
}


def _package():
    answer = subprocess.check_output(["go", "mod", "download", "-json", MODULE])
    return Path(json.loads(answer)["Dir"]) / "pkg" / "kgo"


def _using_a_broker(package):
    source = "".join(each.read_text() for each in package.glob("*_test.go"))
    functions = re.findall(r"(?ms)^func (Test\w+)\((.*?)^}", source)
    return [name for name, body in functions if "newTestClient" in body or "tmpTopic" in body]


def run(bootstrap, tests=None):
    """Returns the outcome of each test that ended, and the output of those that did not pass."""
    package = _package()
    names = {each.partition("/")[0] for each in tests or _using_a_broker(package)}
    settings = {"KGO_SEEDS": bootstrap, "KGO_TEST_RF": "1", "KGO_TEST_RECORDS": "20000", "KGO_LOG_LEVEL": "none"}
    options = ["-json", "-count=1", "-vet=off", "-parallel=8", "-timeout=200s", f"-run=^({'|'.join(names)})$"]
    result = subprocess.run(["go", "test", *options], cwd=package, env=os.environ | settings, capture_output=True)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    ends = [each for each in events if "Test" in each and each["Action"] in ("pass", "fail", "skip")]
    outcomes = {each["Test"]: each["Action"] for each in ends}
    output = "".join(each.get("Output", "") for each in events if outcomes.get(each.get("Test")) != "pass")
    return outcomes, result.stderr.decode() + output.partition("\ngoroutine ")[0]
