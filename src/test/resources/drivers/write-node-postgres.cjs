// The load of PooledWriters on node-postgres: name, lifetime. Ends with its input.
const { setTimeout: sleep } = require('node:timers/promises');
const { Pool } = require('pg');

const [name, lifetime] = process.argv.slice(2);
const INSERT = 'insert into writes values ($1)';
const pool = new Pool({ maxLifetimeSeconds: Number(lifetime) });
// Without these two listeners, a closed connection would end the process.
pool.on('error', () => {});
pool.on('connect', (client) => client.on('error', () => {}));
let done = false;
process.stdin.on('end', () => (done = true)).resume();

async function transaction(row) {
  const client = await pool.connect();
  try {
    await client.query('begin');
    await client.query(INSERT, [row]);
    await sleep(10);
    await client.query('commit');
  } catch (error) {
    await client.query('rollback').catch(() => {});
    throw error;
  } finally {
    client.release();
  }
}

async function write(kind) {
  for (let serial = 0; !done; serial++) {
    const row = `${name}-${kind}-${serial}`;
    try {
      await (kind.startsWith('autocommit') ? pool.query(INSERT, [row]) : transaction(row));
      console.log('ok', row);
    } catch (error) {
      console.log('error', row, error.code, error.message);
    }
    await sleep(10);
  }
}

Promise.all(['transaction0', 'transaction1', 'autocommit0', 'autocommit1'].map(write)).then(() => pool.end());
