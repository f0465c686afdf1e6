import subprocess
import sys

import pytest


@pytest.mark.peers
@pytest.mark.timeout(600)
def test_every_benchmark_runs_and_gets_its_records_back(tmp_path, pytestconfig, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # the runs are too short to repay compiling
    command = [sys.executable, "-m", "bench", "--rounds", "1", "--scale", "0.01", "--folder", tmp_path]
    table = subprocess.run(command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE, text=True, check=True).stdout
    for row in "producer.send", "64 async connections", "memory, idle and empty", "during a full-speed replay":
        assert row in table
    for row in "kafka-producer-perf-test, 1 KiB", "kafka-consumer-perf-test, 100 bytes":
        assert table.count(row) == 2, "once for each way of running Kafka"
