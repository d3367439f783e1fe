"""Prepared statements, pipelines, COPY, cursors and errors through psycopg 3."""
from concurrent.futures import ThreadPoolExecutor

import psycopg


def client(number):
    with psycopg.connect(autocommit=True, prepare_threshold=0) as db:
        db.prepared_max = 4
        db.execute(f"create table psycopg{number} (n int)")
        for n in range(30):
            assert db.execute(f"select %s + {n % 7}", [number]).fetchone() == (number + n % 7,)
        with db.pipeline():
            cursors = [db.execute("select %s::int", [n]) for n in range(20)]
        assert [cursor.fetchone()[0] for cursor in cursors] == list(range(20))
        with db.cursor().copy(f"copy psycopg{number} from stdin") as copy:
            for n in range(1000):
                copy.write_row([n])
        try:
            with db.transaction():
                db.execute(f"delete from psycopg{number}")
                db.execute("select 1 / 0")
        except psycopg.errors.DivisionByZero:
            pass
        with db.transaction(), db.cursor("named") as cursor:
            assert sum(n for (n,) in cursor.execute(f"select n from psycopg{number}")) == 499500
    return 1


with ThreadPoolExecutor(12) as threads:
    print(sum(threads.map(client, range(12))), "clients agree")
