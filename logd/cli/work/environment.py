"""The variables that tell a command about its job. The prefix keeps them apart from logd's own options."""

import os
import tempfile
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec

from logd import Job
from logd.cli.formats import envelope

_PREFIX = "LOGD_JOB_"
_LONGEST = 16 * 1024  # systems limit the size of a variable, and of all of them together


@contextmanager
def environment(job: Job, group: str) -> Iterator[dict[str, str]]:
    """What is too long for a variable is in a file for the length of the block, and NAME_FILE says where."""
    # A worker that a job has started must not pass that job's key on to its own jobs.
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_PREFIX)}
    with ExitStack() as files:
        for name, value in _facts(job, group).items():
            if len(value) > _LONGEST:
                file = files.enter_context(tempfile.NamedTemporaryFile(prefix="logd-job-"))
                file.write(value)
                file.flush()
                name, value = f"{name}_FILE", os.fsencode(file.name)
            elif not _is_text(value):
                name, value = f"{name}_BASE64", b64encode(value)
            variables[_PREFIX + name] = os.fsdecode(value)
        yield variables


def _facts(job: Job, group: str) -> dict[str, bytes]:
    bare = Job(job.topic, job.partition, job.offset, job.timestamp, None, None, job.packed_headers, False)
    fields = msgspec.json.decode(envelope.encode([bare])) | {"group": group, "attempt": job.attempt}
    facts = {name: str(fields[name]).encode() for name in ("topic", "group", "partition", "offset", "attempt", "time")}
    facts |= {name: msgspec.json.encode(fields[name]) for name in ("headers", "headers_base64") if name in fields}
    facts |= {name: b"1" for name, true in (("replayed", job.replayed), ("tombstone", job.value is None)) if true}
    if job.key is not None:
        facts["key"] = job.key
    return {name.upper(): value for name, value in facts.items()}


def _is_text(value: bytes) -> bool:
    return b"\0" not in value and value.decode(errors="replace").encode() == value
