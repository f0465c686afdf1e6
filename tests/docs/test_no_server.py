"""The examples of the pages on file: URLs and on testing are run as they stand."""

import os
import subprocess
import sys
from pathlib import Path

from tests.docs.test_pages import blocks


def run(folder, *command):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_command_prints_what_the_program_stored(tmp_path):
    run(tmp_path, "python", "-c", blocks("docs/no-server.md", "python"))
    command, output = blocks("docs/no-server.md", "console").removeprefix("$ ").split("\n", 1)
    assert run(tmp_path, "sh", "-c", command) == output


def test_the_testing_pages_tests_pass(tmp_path):
    (tmp_path / "test_page.py").write_text(blocks("docs/testing.md", "python"))
    assert "2 passed" in run(tmp_path, "python", "-m", "pytest", "-p", "no:hypothesispytest")
