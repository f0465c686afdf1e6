"""The demo's consumer: it keeps one line for each movement, and prints each month's statement."""

import os
import signal
import sqlite3
import sys

import logd

db = sqlite3.connect("reporting.db")
db.execute("CREATE TABLE IF NOT EXISTS lines (at TEXT, account TEXT, amount INTEGER)")


def clear(replay: logd.Replay) -> None:
    assert replay.start and replay.until
    db.execute("DELETE FROM lines WHERE at >= ? AND at < ?", [replay.start.isoformat(), replay.until.isoformat()])


def crash_if_asked(moment: str) -> None:
    if f"--crash-{moment}-acknowledging" in sys.argv:
        print("Killed.", flush=True)
        os.kill(os.getpid(), signal.SIGKILL)


log = logd.connect(name="reporting")
with log.consumer("movements", group="reporting", database=db, on_replay=clear, follow=False) as records:
    for record in records:
        movement = record.json()
        account = movement.get("account", "?")
        db.execute("INSERT INTO lines VALUES (?, ?, ?)", [record.time.isoformat(), account, movement["amount"]])
        print(f"{'Again' if record.replayed else 'Got'}: {account} {movement['amount']:+} on {record.time:%F}")
        crash_if_asked("before")
crash_if_asked("after")

print("Statement:")
for row in db.execute("SELECT substr(at, 1, 7), account, sum(amount) FROM lines GROUP BY 1, 2"):
    print("  {}  {:4} {:6}".format(*row))
