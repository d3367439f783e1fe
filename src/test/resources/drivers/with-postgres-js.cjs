// Automatic prepared statements, pipelining, transactions, cursors and errors through postgres.js.
const assert = require("node:assert/strict");
const postgres = require("postgres");

async function client(number) {
  const sql = postgres({ max: 1 });
  const table = sql(`js${number}`);
  await sql`create table ${table} (n int)`;
  const numbers = [...Array(50).keys()];
  const piped = await Promise.all(numbers.map((n) => sql`select ${n}::int + ${number}::int as n`));
  assert.deepEqual(piped.map((rows) => rows[0].n - number), numbers);
  await sql.begin((tx) => numbers.map((n) => tx`insert into ${table} values (${n})`));
  await assert.rejects(sql.begin((tx) => [tx`delete from ${table}`, tx`select 1 / 0`]), { code: "22012" });
  let sum = 0;
  for await (const rows of sql`select n from ${table}`.cursor(7)) rows.forEach((row) => (sum += row.n));
  assert.equal(sum, 1225);
  await sql.end();
}

Promise.all([...Array(12).keys()].map(client)).then((all) => console.log(all.length, "clients agree"));
