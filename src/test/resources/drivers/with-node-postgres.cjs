// Named and unnamed statements, transactions and errors through node-postgres.
const assert = require("node:assert/strict");
const { Client } = require("pg");

async function client(number) {
  const db = new Client();
  await db.connect();
  await db.query(`create table pg${number} (n int)`);
  for (let n = 0; n < 30; n++) {
    // Every client gives the same names to different statements.
    const named = { name: `s${n % 7}`, text: `select $1::int + ${number} as n`, values: [n] };
    assert.equal((await db.query(named)).rows[0].n, n + number);
    await db.query("begin");
    await db.query(`insert into pg${number} values ($1)`, [n]);
    if (n % 2) await assert.rejects(db.query("select 1 / $1::int", [0]), { code: "22012" });
    await db.query("commit");
  }
  assert.equal((await db.query(`select sum(n)::int from pg${number}`)).rows[0].sum, 210);
  await db.end();
}

Promise.all([...Array(12).keys()].map(client)).then((all) => console.log(all.length, "clients agree"));
