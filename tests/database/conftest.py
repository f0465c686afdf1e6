from uuid import uuid4

import psycopg
import pytest

from bench.postgresql import postgresql
from tests.database.books import Books
from tests.virtual import client, virtual

__all__ = ["client", "virtual"]


@pytest.fixture(scope="session")
def server():
    with postgresql("fsync=off") as address:
        yield address


@pytest.fixture
def postgres(server):
    schema = f"test_{uuid4().hex}"
    with psycopg.connect(server) as db:
        db.execute(f"CREATE SCHEMA {schema}")
    with Books(f"{server} options=-csearch_path={schema}") as books:
        yield books


@pytest.fixture
def sqlite(tmp_path):
    with Books(str(tmp_path / "books.db")) as books:
        yield books


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.peers)])
def books(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def db(books):
    return books.connect()
