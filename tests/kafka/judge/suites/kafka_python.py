"""kafka-python's integration tests, from the source distribution of the version that is installed.

Its tests of SASL and TLS are left out: they only run on brokers that they start themselves.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

from bench.brokers.server import PEERS

UNSUPPORTED = {
    "transactions": ["test_transactional_*"],
    "ACLs": ["test_*_acls"],
    "replicas, and their placement": [
        "test_elect_leaders",
        "test_*_partition_reassignments",
        "test_alter_replica_log_dirs",
    ],
    "a KRaft quorum": ["test_describe_metadata_quorum"],
    "every API version of the newest Kafka": ["test_kafka_version_infer"],
}
# The distribution lacks this module. With a broker that is already running, nothing in it has work to do.
_SERVICE = "from unittest.mock import Mock\nExternalService = SpawnedService = lambda *_: Mock()\n"


def _source():
    source = PEERS / f"kafka_python-{version('kafka-python')}"
    if not (source / "test" / "service.py").exists():
        wanted = ["--no-deps", "--no-binary=kafka-python", f"kafka-python=={version('kafka-python')}"]
        subprocess.run(["uv", "tool", "run", "pip", "download", "--quiet", "--dest", PEERS, *wanted], check=True)
        with tarfile.open(f"{source}.tar.gz") as archive:
            archive.extractall(PEERS, filter="data")
        (source / "test" / "__init__.py").touch()
        (source / "test" / "service.py").write_text(_SERVICE)
    return source


def _outcome(case):
    tags = {each.tag for each in case}
    return "fail" if tags & {"failure", "error"} else "skip" if "skipped" in tags else "pass"


def run(bootstrap, tests=None):
    """Returns the outcome of each test that ended, and pytest's output."""
    source = _source()
    files = [source / f"test/integration/test_{each}_integration.py" for each in ("admin", "consumer", "producer")]
    if tests:
        texts = {each: each.read_text() for each in files}
        files = [f"{file}::{test}" for file in files for test in tests if f"def {test.split('[')[0]}(" in texts[file]]
    # 4.3 is the newest Kafka that it knows.
    settings = {"KAFKA_URI": f"kafka://{bootstrap}", "KAFKA_VERSION": "4.3.0", "KAFKA_ROOT": str(source)}
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        options = ["-q", "--tb=short", "--show-capture=no", "--disable-warnings", f"--junit-xml={report}"]
        limits = ["--timeout=45", "--timeout-method=signal", "--session-timeout=200"]
        command = [sys.executable, "-m", "pytest", *options, *limits, *files]
        result = subprocess.run(command, cwd=source, env=os.environ | settings, capture_output=True, timeout=300)
        outcomes = {each.get("name"): _outcome(each) for each in ElementTree.parse(report).iter("testcase")}
    return outcomes, (result.stdout + result.stderr).decode()
