"""The command, the history, the metrics, and who may see them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import logd
from logd.dashboard.metrics import render
from tests.admission.filling import add, limited
from tests.cli.running import objects, run
from tests.jobs.hands import GROUP, TOPIC, Hand
from tests.wire import Wire

DOCS = Path(__file__).parents[2] / "docs"
RULE_TEST = """
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series: [{series: 'logd_group_dead_letters{group="senders"}', values: 0 0 2+0x10}]
    alert_rule_test:
      - {alertname: LogdDeadLetters, eval_time: 1m, exp_alerts: []}
      - alertname: LogdDeadLetters
        eval_time: 9m
        exp_alerts:
          - exp_labels: {group: senders}
            exp_annotations: {summary: "Jobs have failed for good. Run: logd dead list --group senders"}
"""


def test_the_command_exits_1_while_a_person_is_needed_and_shows_errors_as_text(virtual, client):
    assert run("status", "--url", virtual.url).stdout.startswith("Nothing needs a person.")
    limited(client, work=True, attempts=1)
    add(client, [0])
    hand = Hand(virtual)
    hand.take()
    hand.report(failed=[[hand.jobs[0][0], 1, "\x1b[2Jno credit"]])
    shown = re.search(r"```text\n(.*?)```", (DOCS / "status.md").read_text(), re.S)[1]
    printed = run("status", "--url", virtual.url, code=1).stdout
    assert printed.replace("\\u001b[2J", "", 1).startswith(shown) and "\\u001b" in printed
    [health] = objects("status", "--url", virtual.url, code=1)
    assert (health["healthy"], health["groups"][0]["jobs"]["dead"]) == (False, 1)
    client.drop_dead(GROUP, all=True)
    run("status", "--url", virtual.url)


def test_the_history_has_the_last_hour(virtual, client):
    limited(client)
    for _ in range(5):
        virtual.run_for(1.2)
        add(client, range(12))
        virtual.now += 1_200_000
    virtual.run_for(1.2)
    with Wire(virtual.port) as wire:
        charts = wire.ask("History")
        assert wire.ask("History", group=GROUP, since=virtual.now) == {"groups": {GROUP: []}, "topics": {}}
    assert [each["backlog"] for each in charts["groups"][GROUP]] == [36, 48, 60]
    assert [each["append_rate"] for each in charts["topics"][TOPIC]] == [0.01] * 3


def test_a_new_topics_first_appends_count_towards_its_rate(virtual, client):
    add(client, range(30))
    virtual.run_for(1.2)
    virtual.now += 30_000
    assert client.status().topics[0].append_rate == pytest.approx(1, rel=0.01)


def test_a_large_broker_is_answered_in_slices_from_figures_that_soon_expire(virtual, client):
    limited(client, partitions=1000)
    for number in range(7):
        client.create_group(f"g{number}", topic=TOPIC)
    client.status()
    add(client, range(3))
    assert [each.pressure.backlog for each in client.status().groups] == [0] * 8
    virtual.now += 2000
    assert [(each.pressure.backlog, each.pressure.oldest_seconds) for each in client.status().groups] == [(3, 2)] * 8


def test_a_token_sees_only_what_it_covers(virtual, client):
    limited(client)
    client.create_topic("secret")
    client.create_group("hidden", topic="secret")
    secret = client.create_token("reader", "read", topic=TOPIC).secret
    with logd.connect(virtual.url, token=secret) as log:
        health = log.status()
    assert ([each.name for each in health.groups + health.topics], health.disk) == ([GROUP, TOPIC], None)


def test_the_metrics_have_the_same_figures_and_are_all_documented(client):
    limited(client)
    add(client, range(7))
    text = render(client.status()).decode()
    assert 'logd_group_backlog_records{group="senders"} 7.0\n' in text
    names = set(re.findall(r"# TYPE (\w+)", text))
    assert names == set(re.findall(r"`(logd_\w+)`", (DOCS / "status.md").read_text()))
    assert names > set(re.findall(r"logd_\w+", (DOCS / "alerts.yml").read_text()))


@pytest.mark.peers
def test_promtool_accepts_the_metrics_and_a_rule_fires(client, tmp_path):
    limited(client, work=True)
    add(client, range(7))
    subprocess.run(["promtool", "check", "metrics"], input=render(client.status()), check=True)
    shutil.copy(DOCS / "alerts.yml", tmp_path)
    (tmp_path / "test.yml").write_text(RULE_TEST)
    subprocess.run(["promtool", "check", "rules", "alerts.yml"], cwd=tmp_path, check=True)
    subprocess.run(["promtool", "test", "rules", "test.yml"], cwd=tmp_path, check=True)
