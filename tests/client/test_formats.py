"""Values are sorted by shape, and a replay's formats are found without reading all of a large range."""

from datetime import UTC, datetime, timedelta

import pytest

MARCH = datetime(2027, 3, 1, tzinfo=UTC)


def send(log, topic, values, step=timedelta(days=1)):
    with log.producer(topic) as out:
        for number, value in enumerate(values):
            out.send(value, key=number % 50, time=MARCH + number * step)


def test_each_shape_has_its_fields_count_and_times(log, topic):
    send(log, topic, [{"a": 1, "b": "x"}, {"b": "y", "a": 2.5}, {"a": "3", "b": "z"}, {"a": 4, "b": "x"}])
    assert [(each.fields, each.count, each.first.day, each.last.day) for each in log.formats(topic)] == [
        ({"a": "number", "b": "string"}, 3, 1, 4),
        ({"a": "string", "b": "string"}, 1, 3, 3),
    ]
    assert [each.count for each in log.formats(topic, start="2027-03-02", until="2027-03-03")] == [1]


def test_nulls_and_empty_arrays_make_no_second_format(log, topic):
    full = {"who": {"id": 1}, "lines": [{"sku": "a", "gift": None}, {"sku": "b", "gift": True}]}
    send(log, topic, [{"who": None, "lines": []}, full, {"who": {"id": None}, "lines": None}])
    [found] = log.formats(topic)
    assert (found.count, found.fields) == (3, {"who.id": "number", "lines[].sku": "string", "lines[].gift": "boolean"})


def test_values_that_are_no_objects_are_counted_by_kind(log, topic):
    send(log, topic, [b"\xff", b'"\xff"', "plain", "[" * 100_000, None, "null", "1e999", 2**70, [1, "a"], {}])
    found = {each.kind: each.count for each in log.formats(topic)}
    assert found == {"not JSON": 4, "no value": 1, "null": 1, "number": 2, "array": 1, "object": 1}


def test_endless_shapes_share_one_last_format(log, topic):
    send(log, topic, [{f"user-{number}": 1} for number in range(500)])
    found = log.formats(topic)
    assert len(found) == 101 and [each.count for each in found if each.kind == "other shapes"] == [400]


@pytest.mark.parametrize("changed", [0, 1, 70_000, 199_999])
def test_a_sample_finds_a_lasting_change_wherever_it_is_in_the_range(log, topic, group, changed):
    values = [{"new" if number >= changed else "old": "x" * 200} for number in range(200_000)] + [{"after": 1}] * 500
    log.create_topic(topic, partitions=1)
    send(log, topic, values, timedelta(seconds=1))
    log.create_group(group, topic=topic, start="end")
    plan = log.replay(group, MARCH, MARCH + timedelta(seconds=200_000), dry_run=True)
    found = log.replay_formats(plan, topic)
    assert [list(each.fields) for each in found] == ([["old"], ["new"]] if changed else [["new"]])
    assert sum(each.count for each in found) < 20_000


def test_a_replay_of_offsets_has_only_their_formats(log, topic, group):
    log.create_topic(topic, partitions=1)
    send(log, topic, [{"a": 1}, {"b": 1}, {"c": 1}, {"d": 1}])
    log.create_group(group, topic=topic, start="end")
    assert [list(each.fields) for each in log.replay_formats(log.replay(group, 1, 3), topic)] == [["b"], ["c"]]
