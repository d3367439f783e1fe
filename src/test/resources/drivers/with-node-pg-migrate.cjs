// node-pg-migrate takes a session lock, migrates and unlocks, while other clients keep the pool busy.
const assert = require('node:assert');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { Pool } = require('pg');
const migrate = require('node-pg-migrate').default;

// With two connections, the unlock would find the lock's by luck.
process.env.PGDATABASE = 'wide';

(async () => {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'migrations'));
  const pool = new Pool({ max: 11 });
  let busy = true;
  const neighbours = Array.from({ length: 11 }, async () => {
    while (busy) await pool.query('select pg_sleep(0.002)');
  });
  try {
    for (let n = 1; n <= 5; n++) {
      fs.writeFileSync(path.join(dir, `170000000000${n}_step.sql`), `create table migrated${n} ();`);
      const ran = await migrate({ databaseUrl: {}, dir, direction: 'up', migrationsTable: 'migrations', log() {} });
      assert.equal(ran.length, 1);
      const locks = await pool.query(`select from pg_locks join pg_database d on d.oid = database
        where locktype = 'advisory' and datname = current_database()`);
      assert.equal(locks.rowCount, 0);
    }
  } finally {
    busy = false;
    await Promise.all(neighbours);
    await pool.end();
    fs.rmSync(dir, { recursive: true });
  }
  console.log(neighbours.length + 1, 'clients agree');
})();
