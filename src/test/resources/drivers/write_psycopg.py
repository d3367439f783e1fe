"""The load of PooledWriters on psycopg's pool: name, lifetime. Ends with its input."""
import itertools
import logging
import sys
import threading
import time

import psycopg
from psycopg_pool import ConnectionPool

name, lifetime = sys.argv[1], int(sys.argv[2])
logging.disable()
done = threading.Event()
pool = ConnectionPool(open=True, **({"max_lifetime": lifetime} if lifetime else {}))


def write(kind):
    for serial in itertools.count():
        if done.wait(0.01):
            return
        row = f"{name}-{kind}-{serial}"
        try:
            with pool.connection() as connection:
                connection.autocommit = kind.startswith("autocommit")
                connection.execute("insert into writes values (%s)", [row])
                time.sleep(0 if connection.autocommit else 0.01)
            sys.stdout.write(f"ok {row}\n")
        except psycopg.Error as error:
            # psycopg 3.1 keeps only the text of a fatal error that the connection's end follows.
            state = "08007" if "unknown whether the transaction has committed" in str(error) else error.sqlstate
            sys.stdout.write(f"error {row} {state} {' '.join(str(error).split())}\n")


kinds = ["transaction0", "transaction1", "autocommit0", "autocommit1"]
writers = [threading.Thread(target=write, args=[kind]) for kind in kinds]
for writer in writers:
    writer.start()
sys.stdin.read()
done.set()
for writer in writers:
    writer.join()
pool.close()
