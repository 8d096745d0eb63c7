"""The store's versions, its address, and PostgreSQL behind a pooler."""

import socket
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from benchmarks.served import Server
from bidwell import InputError
from bidwell.live.ledger.notices import Notice
from bidwell.live.settings import read_settings
from bidwell.live.store import migrations, schema
from bidwell.live.store.database import Database
from bidwell.live.store.store import Store
from tests.live.calls import many_bids, notify, steady
from tests.live.stepping import BILL, Bidding, balance, publish


def test_the_migrations_end_in_todays_tables(store_url):
    with closing(Store(store_url)) as store, store.reading() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.TABLES) == []


def test_migrations_run_once_and_keep_the_books(store_url, monkeypatch):
    with closing(Store(store_url)) as store:
        publish(store, 1000)
        worker = Bidding(store, 1)
        worker.turn(0)
        worker.turn(1, Notice(BILL, worker.bid(0, 40)))
    steps = [*migrations.MIGRATIONS, lambda db, _: db.exec_driver_sql("CREATE TABLE later (x INTEGER)")]
    with monkeypatch.context() as later_release:
        later_release.setattr(migrations, "MIGRATIONS", steps)
        for _ in range(2):
            with closing(Store(store_url)) as again:
                assert (again.secret, balance(again)["spend"]) == (store.secret, 40)
    with pytest.raises(InputError, match="from a later Bidwell"):
        Store(store_url)


def test_a_store_is_not_upgraded_under_an_older_server(store_url, monkeypatch):
    with closing(Database(store_url)) as old:
        with monkeypatch.context() as first_release, old.writing() as db:
            first_release.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS[:1])
            migrations.migrate(db)
            db.exec_driver_sql("INSERT INTO bidwell_workers VALUES (1, 1000, 1005, 1035, 0)")
        monkeypatch.setattr(migrations.time, "time", lambda: 1001.0)
        with pytest.raises(InputError, match="an older Bidwell is bidding"):
            Store(store_url)
        monkeypatch.undo()
        with closing(Store(store_url)) as store, store.reading() as db:
            assert db.execute(schema.ledger.select()).one().ledger_time == 1000


@pytest.mark.parametrize("password", ["p@ssw0rd", "p%40ss/w0rd", "12/w0rd?#:@"])
def test_a_password_is_never_shown(password):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=rf"cannot use the store \S+://user:\*\*\*@{host}/db") as error:
            Store(f"postgresql://user:{password}@{host}/db")
    assert "w0rd" not in str(error.value)


def test_the_store_lands_beside_the_settings_whatever_the_folder_is_called(tmp_path):
    folder = tmp_path / "what? 100%20 #1"
    folder.mkdir()
    Store(read_settings(Server(folder, []).config).store).close()
    assert [path.parent for path in tmp_path.rglob("*") if path != folder] == [folder] * 2


def test_bills_book_through_pgbouncer_whatever_the_default_isolation(tmp_path, postgres, pgbouncer):
    with closing(Database(postgres.url)) as direct, direct.writing() as db:
        db.exec_driver_sql("ALTER DATABASE postgres SET default_transaction_isolation = 'serializable'")
    with Server(tmp_path, [steady("shoes", 2.0)], store=pgbouncer, workers=2) as server:
        for bid in many_bids(server, "shoes", 40) * 2:
            notify(server, bid["burl"], price=1.0)
        assert server.standing("shoes").spend == 0.04
        assert "Refusing" not in server.log
