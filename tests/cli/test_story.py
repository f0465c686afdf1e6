import os

from tests.cli.running import finish


def test_a_group_gets_everything_again_after_a_replay_and_a_kill(broker, start, tmp_path):
    lines = sorted(b'{"account": "a%d", "amount": %d}' % (number % 7, number) for number in range(500))
    (tmp_path / "march.jsonl").write_bytes(b"\n".join(lines))

    def logd(command):
        return sorted(finish(start(*command.split(), "--url", broker.url))[0].splitlines())

    assert logd("append movements march.jsonl --key-field account") == []
    assert logd("consume movements --group reporting") == lines
    assert logd("consume movements --group reporting") == []
    assert logd("replay --group reporting --from 0") == []
    broker.crash_and_restart()
    assert logd("consume movements --group reporting") == lines
    assert logd("consume movements --group antifraud") == lines


def test_the_demo_plays_the_story_on_its_own_broker_and_leaves_nothing(start, tmp_path, log):
    output, messages = finish(start("demo", env=os.environ | {"TMPDIR": str(tmp_path), "LOGD_DATA": str(tmp_path)}))
    wrong, right, last = (b" ".join(each.split(b"#")[0].split()) for each in output.split(b"Statement:")[1:])
    assert wrong == b"2027-02 ana 500 2027-03 ? 1480 2027-03 ana 1760 2027-03 ben 950"
    assert right == b"2027-02 ana 500 2027-03 ana 1760 2027-03 ben 330 2027-03 eva 2100"
    assert last == right + b" 2027-04 ana -75" and output.count(b"Got: ana -75") == 2
    assert b"$ kill -9" in output and b"spans a change of format" in output and b'"amount": 1800' in output
    assert messages == "" and list(tmp_path.iterdir()) == []
    assert "movements" not in [each.name for each in log.topics()]
