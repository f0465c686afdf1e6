"""docs/protocol.md says what the code does."""

import re
from pathlib import Path
from typing import get_args

from msgspec import Struct
from msgspec.structs import fields

from logd.protocol import backups, catalogue, erasure, health, operations, positions, results, tokens
from logd.protocol.errors import CATALOGUE
from tests.numbered import offsets

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()
OPERATIONS = get_args(catalogue.Operation)


def table(heading):
    """The rows of a section's tables, by their first cell."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.*) \|$(?!\n\|---)", section, re.MULTILINE)
    return {name.strip("`"): cells for name, *cells in (row.split(" | ") for row in rows)}


def declared(kind, marks=True):
    return [field.name + ("" if field.required or not marks else "?") for field in fields(kind)]


def listed(cell):
    return re.findall(r"`([\w?]+)`", cell)


def test_every_operation_is_on_the_page_with_its_fields_and_whether_it_may_be_repeated():
    rows = table("Operations")
    assert rows.keys() == {operation.__name__ for operation in OPERATIONS}
    for operation in OPERATIONS:
        cell, _, does = rows[operation.__name__]
        settings = [each for name in re.findall(r"any of (\w+)", cell) for each in declared(getattr(results, name))]
        assert sorted(listed(cell) + settings) == sorted(declared(operation))
        assert ("*Once*" not in does) == operation.repeatable, operation


def test_every_type_is_on_the_page_with_its_fields_in_order():
    kinds = {
        name: declared(kind, marks=False)
        for module in (operations, positions, results, tokens, health, erasure, backups)
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, Struct) and not issubclass(kind, operations.Request)
        if kind not in (Struct, results.Stored, backups.BackupInfo, backups.Damage)
    }
    assert {name: listed(cells[0].replace("?", "")) for name, cells in table("Types").items()} == kinds


def test_every_error_code_is_on_the_page_with_its_details():
    rows = table("Errors")
    assert rows.keys() == CATALOGUE.keys()
    for code, kind in CATALOGUE.items():
        assert set(vars(kind(""))) <= set(listed(rows[code][-1]))


def test_the_example_client_works(shared_broker, log, capsys, monkeypatch):
    [example] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    monkeypatch.setattr("sys.argv", ["example", str(shared_broker.port)])
    for _ in range(2):
        exec(example, {})
    assert capsys.readouterr().out == "0 hello\n1 world\n2 hello\n3 world\n"
    assert [record.text() for record in log.read("greetings")] == ["hello", "world"] * 2
    assert offsets(log, "printer")[0] == 4
