// Uses Tidemark through mysql2: query() writes parameters into the text, and execute() prepares.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const mysql = require('mysql2/promise');

const env = process.env;
const login = {
  host: env.DB_HOST, port: Number(env.DB_PORT), user: env.DB_USER, password: env.DB_PASSWORD, database: env.DB_NAME,
  ssl: env.DB_AUTHORITY ? { ca: fs.readFileSync(env.DB_AUTHORITY), rejectUnauthorized: true } : undefined,
  timezone: 'Z', supportBigNumbers: true, multipleStatements: true,
};

const thing = {
  id: 1, flag: 1, tiny: -128, small: 32767, big: '-9223372036854775808', huge: String(2n ** 127n - 1n),
  ratio: 0.25, mass: 1.5e300, price: '-12345678901234567890.1230',
  born: new Date('2024-02-29T00:00:00Z'), seen: new Date('2031-12-31T23:59:58.123Z'),
  code: 'ab', name: 'O\'Neil \\ "東京" 🙂', body: 'two\nlines; ?',
  tags: '["a", "b"]', counts: '{"k":1}', spot: '{"x":1, "y":"up"}', doc: { a: [1, null] }, bag: { b: { c: 'é' } },
};
const names = Object.keys(thing);
const blank = Object.fromEntries(names.map((name) => [name, null]));

async function writeAndRead(connection, method, id) {
  const insert = `INSERT INTO things VALUES (${names.map(() => '?')})`;
  const written = { ...thing, id, doc: JSON.stringify(thing.doc), bag: JSON.stringify(thing.bag) };
  for (const row of [written, { ...blank, id: id + 1 }]) {
    const [result] = await connection[method](insert, Object.values(row));
    assert.equal(result.affectedRows, 1);
  }
  const [rows] = await connection[method](
    'SELECT * FROM things WHERE id = ? AND name = ? AND seen = ? OR id = ? ORDER BY id', [id, thing.name, thing.seen, id + 1]);
  assert.deepEqual(rows, [{ ...thing, id }, { ...blank, id: id + 1 }]);
  const [spans] = await connection[method]("SELECT timediff(seen, '2031-12-31 22:00:00') AS span FROM things WHERE id = ? LIMIT ?", [id, 1]);
  assert.match(spans[0].span, /^01:59:58\.123(000)?$/);
}

async function main() {
  await assert.rejects(mysql.createConnection({ ...login, password: 'wrong' }), { code: 'ER_ACCESS_DENIED_ERROR' });
  const connection = await mysql.createConnection(login);
  await connection.query(fs.readFileSync('table.sql', 'utf8'));
  await writeAndRead(connection, 'query', 1);
  await writeAndRead(connection, 'execute', 3);

  await connection.beginTransaction();
  await connection.execute('INSERT INTO things (id) VALUES (?)', [9]);
  await connection.rollback();
  const [results] = await connection.query('SELECT count(*) AS n FROM things; SHOW TABLES');
  assert.deepEqual(results, [[{ n: 4 }], [{ Tables_in_shop: 'things' }]]);
  await assert.rejects(connection.execute('SELECT * FROM absent'), { code: 'ER_NO_SUCH_TABLE' });

  const [columns] = await connection.execute(
    'SELECT column_name AS name, data_type AS type FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position',
    [env.DB_NAME, 'things']);
  assert.deepEqual(columns.map((column) => column.name), names);
  assert.deepEqual(columns[names.indexOf('price')], { name: 'price', type: 'decimal' });
  await connection.ping();
  await connection.end();
  console.log('passed');
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
