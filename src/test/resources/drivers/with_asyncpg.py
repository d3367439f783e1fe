"""The statement cache, batches, COPY, cursors, cancels and a schema change through asyncpg."""
import asyncio

import asyncpg


async def client(number):
    db = await asyncpg.connect(statement_cache_size=4)
    table = f"asyncpg{number}"
    await db.execute(f"create table {table} (n int)")
    for n in range(30):
        assert await db.fetchval(f"select $1::int + {n % 7}", number) == number + n % 7
    await db.executemany(f"insert into {table} values ($1)", [(n,) for n in range(500)])
    await db.copy_records_to_table(table, records=[(n,) for n in range(500, 1000)])
    async with db.transaction():
        assert sum([row["n"] async for row in db.cursor(f"select n from {table}")]) == 499500
    try:
        await db.fetchval("select pg_sleep(600)", timeout=0.2)
    except asyncio.TimeoutError:
        pass
    assert len(await db.fetchrow(f"select * from {table}")) == 1
    await db.execute(f"alter table {table} add more int")
    assert len(await db.fetchrow(f"select * from {table}")) == 2
    await db.close()
    return 1


async def main():
    print(sum(await asyncio.gather(*map(client, range(12)))), "clients agree")


asyncio.run(main())
