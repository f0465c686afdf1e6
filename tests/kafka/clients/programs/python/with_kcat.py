"""Translates between the line protocol and one kcat process."""

import re
import subprocess
import sys
import threading

import lines

# Without -E, kcat exits as soon as its broker is down.
KCAT = ["kcat", "-E", *(f"-X{name}={value}" for name, value in lines.settings.items())]


def produce():
    """kcat cannot give a record a time, and its exit code acknowledges all the records at once."""
    values = []
    command = [*KCAT, "-P", "-t", lines.topic, "-K", " ", "-H", "source=bank"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as kcat:
        for key, value, _ in lines.entries():
            # It reads whole blocks of 1 KiB, and skips empty lines.
            kcat.stdin.write(key + b" " + value + b"\n" * 1025)
            values.append(value)
    if kcat.returncode:
        sys.exit(kcat.returncode)
    for value in values:
        lines.say("acked", value, -1, -1)


def consume():
    command = [*KCAT, "-u", "-f", r"record %p %o %k %s %T %h\n", "-G", lines.settings["group.id"], lines.topic]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as kcat:
        threading.Thread(target=lambda: (lines.end_of_input().wait(), kcat.terminate()), daemon=True).start()
        records = threading.Thread(target=lambda: [lines.say(line.rstrip()) for line in kcat.stdout])
        records.start()
        for line in kcat.stderr:
            if event := re.search(r"rebalanced .*: (assigned|revoked):", line):
                lines.say(event[1], *re.findall(r"\[(\d+)\]", line))
            elif "Reached end" not in line:
                sys.stderr.write(line)
        records.join()
    sys.exit(kcat.returncode)


{"produce": produce, "consume": consume}[lines.role]()
