// Uses each page of the web console in headless Chromium, with markup and formulas in the data and in names.
// Arguments: the console's address, and that of a Kafka broker. CHROMIUM may name the browser.
'use strict';
const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const zlib = require('node:zlib');
const { once } = require('node:events');
const mysql = require('mysql2/promise');
const { chromium } = require('playwright-core');

const [origin, broker] = process.argv.slice(2);
const { DB_HOST, DB_PORT, DB_USER, DB_PASSWORD, DB_NAME } = process.env;

const markup = '<img src=x onerror=alert(1)>';
const oddKey = "k'); DROP TABLE orders; -- \\";
const oddColumn = '<b>`note`</b>';
const largest = '9223372036854775807';
const precise = '-12345678901234567890.1234567890';

let root, page;

async function setUp() {
  root = await mysql.createConnection({ host: DB_HOST, port: DB_PORT, user: 'root', database: DB_NAME, supportBigNumbers: true });
  await root.query(`CREATE TABLE orders (id VARCHAR(60), at DATETIME, ?? STRING COMMENT ?) UNIQUE KEY(id) COMMENT ?
    DISTRIBUTED BY HASH(id) BUCKETS 1
    PROPERTIES ("function_column.sequence_col" = "at", "history_table" = "orders_history", "disable_auto_compaction" = "true")`,
  [oddColumn, markup, markup]);
  for (const [at, note] of [['10:00:00', 'created'], ['10:05:00', markup], ['10:03:00', '=1+1']]) {
    await root.query('INSERT INTO orders VALUES (?, ?, ?)', [oddKey, `2026-08-27 ${at}`, note]);
  }
  await root.query('CREATE TABLE events (id INT, what STRING)');
  await root.query('CREATE TABLE files (order_id BIGINT, `größe` STRING)');
  await root.query('CREATE TABLE unseen.secrets (n INT)');
  // A job's rejected rows are for its owner to read.
  const owner = await mysql.createConnection({ host: DB_HOST, port: DB_PORT, user: DB_USER, password: DB_PASSWORD, database: DB_NAME });
  await owner.query(`CREATE ROUTINE LOAD feed ON events COLUMNS TERMINATED BY ',' PROPERTIES ("max_error_number" = "5")
    FROM KAFKA ("kafka_broker_list" = ?, "kafka_topic" = "events", "property.kafka_default_offsets" = "OFFSET_BEGINNING")`, [broker]);
  await owner.end();
}

const rowsOf = async (sql) => (await root.query({ sql, rowsAsArray: true }))[0];
const press = (name) => page.getByRole('button', { name, exact: true }).click();
const see = (text, within = page) => within.getByText(text).first().waitFor();
const editor = () => page.getByRole('textbox', { name: 'SQL' });
const region = (name) => page.getByRole('region', { name, exact: true });
const cells = (within) => within.locator('tbody tr').evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

async function until(condition) {
  for (const deadline = Date.now() + 30_000; !await condition(); await new Promise((resolve) => setTimeout(resolve, 50))) {
    assert.ok(Date.now() < deadline, `never true: ${condition}`);
  }
}

async function logIn(user, password) {
  await page.getByLabel('User').fill(user);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

async function visit(title) {
  await page.getByRole('navigation').getByRole('link', { name: title }).click();
  await page.locator('nav [aria-current=page]', { hasText: title }).waitFor();
}

async function run(sql, keys = 'Control+Enter') {
  await editor().fill(sql);
  await page.keyboard.press(keys);
  await page.locator('.busy').waitFor({ state: 'detached' });
}

async function downloaded() {
  const [download] = await Promise.all([page.waitForEvent('download'), press('Download CSV')]);
  return [download.suggestedFilename(), fs.readFileSync(await download.path(), 'utf8')];
}

const upload = (name, content) => page.getByLabel('File', { exact: true }).setInputFiles({ name, mimeType: 'text/plain', buffer: Buffer.from(content) });

const steps = {
  async 'the login takes the same accounts'() {
    await page.goto(origin);
    await logIn(DB_USER, 'wrong');
    await see('Access denied');
    await logIn(DB_USER, DB_PASSWORD);
    await editor().waitFor();
    assert.deepEqual(await page.getByRole('combobox', { name: 'Database' }).locator('option').allTextContents(), [DB_NAME, 'information_schema', 'mysql']);
    await run('SELECT * FROM unseen.secrets');
    await see('SELECT_PRIV');
  },

  async 'values stay text, in the page and in CSV'() {
    await run(`SELECT '${markup}' AS \`=name\`, ${largest} AS big, ${precise} AS exact, '=1+1' AS a, ' @x;-2' AS b, 'say "é"' AS c, NULL AS d`);
    assert.deepEqual(await cells(region('Rows')), [['1', markup, largest, precise, '=1+1', ' @x;-2', 'say "é"', 'NULL']]);
    assert.deepEqual(await downloaded(), ['result.csv',
      `\uFEFF"'=name","big","exact","a","b","c","d"\r\n"${markup}",${largest},${precise},"'=1+1","' @x;'-2","say ""é""",\r\n`]);
    await press('Chart');
    await page.getByRole('combobox', { name: 'Up' }).selectOption('big');
    await see(largest, page.locator('figcaption'));
    await see(markup, page.locator('figcaption'));
    assert.equal(await page.locator('.plot rect').count(), 1);
  },

  async 'a large result is cut and paged'() {
    await run('SELECT number FROM numbers("number" = "5000") ORDER BY 1');
    await see('The first 1,000 rows; there are more');
    await press('Next');
    assert.deepEqual((await cells(region('Rows')))[0], ['201', '200']);
    assert.equal((await downloaded())[0], 'result-first-1000-rows.csv');
  },

  async 'a script runs in one session, and stops at an error'() {
    await run('SET @n = 7; CREATE TABLE made (n INT); INSERT INTO made VALUES (@n); SELECT absent; DROP TABLE made');
    await see('Statement 4 failed');
    await see('made', page.locator('aside'));
    assert.deepEqual(await rowsOf('SELECT n FROM made'), [[7]]);
  },

  async 'Esc stops a running query on the server'() {
    const running = async () => (await rowsOf("SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT max(md5%'")).length > 0;
    await editor().fill('SELECT max(md5(number)) FROM numbers("number" = "1000000000000")');
    await press('Run');
    await until(running);
    await page.keyboard.press('Escape');
    await see('Cancelled');
    await until(async () => !await running());
  },

  async 'a plan and a profile are trees'() {
    const query = `SELECT id FROM orders WHERE id <> '+- ${markup}' UNION ALL SELECT what FROM events e JOIN made ON e.id = n;`;
    const shape = () => page.locator('.plan > li').evaluate((top) => (function of(item) {
      const inputs = [...item.querySelectorAll(':scope > ul > li')].map(of);
      return inputs.length === 1 ? inputs[0] : `${item.querySelector('h3').textContent}(${inputs})`;
    })(top));
    await run(query, 'Control+Shift+Enter');
    assert.equal(await shape(), 'UNION ALL(SCAN(),INNER JOIN(SCAN(),SCAN()))');
    await see(markup, region('Plan'));
    await run(query, 'Control+Alt+Enter');
    await see(/\d+% of the time/, region('Plan'));
    await run('SELECT 1; DROP TABLE made', 'Control+Shift+Enter');
    await page.getByRole('alert').waitFor();
    assert.deepEqual(await rowsOf('SELECT n FROM made'), [[7]]);
  },

  async 'a table shows its model, advice and compaction'() {
    await page.keyboard.press('Alt+2');
    await see('Unique', page.getByRole('row', { name: /^orders / }));
    await see('warning', page.getByRole('row', { name: /^orders / }));
    assert.equal(await page.getByText('secrets').count(), 0);
    await page.getByRole('link', { name: 'orders', exact: true }).click();
    await see(oddColumn, region('Columns'));
    await see(markup, region('Definition'));
    await see('Late, dropped1', region('Key conflicts'));
    await press('Compact now');
    await until(async () => (await cells(region('Compaction')))[0]?.at(-1) === '1' && await page.getByText('Compact now').isEnabled());
    await region('Advice').getByRole('button', { name: 'Open in the editor' }).first().click();
    assert.match(await editor().inputValue(), /orders/);
  },

  async "a key's history is a timeline"() {
    await visit('Key history');
    await page.getByLabel('id', { exact: true }).fill(oddKey);
    await page.keyboard.press('Enter');
    await see('3 changes, of which 1 lost');
    const changes = await page.locator('.timeline li').allTextContents();
    assert.ok(changes[1].includes(markup) && changes[1].includes('present state'), changes[1]);
    assert.match(changes[2], /lost.*came late.*=1\+1/);
  },

  async 'a file is mapped, checked and loaded once'() {
    await visit('Upload');
    await page.getByLabel('Into the table').selectOption(`${DB_NAME}.files`);
    await upload('a.csv', `\uFEFFGröße;other;Order ID\r\n"a;""b""";x;${largest}\r\n=1+1;y;${markup}\r\n`);
    await page.getByLabel('Column for field 2').selectOption('Leave out');
    await press('Load');
    await see('Nothing was loaded');
    await see(`=1+1;y;${markup}`, page.locator('.rejected'));
    await page.getByLabel('If some rows are bad').selectOption('Load the others');
    await press('Load');
    await see(/Loaded 1 row .* Rejected 1/);
    await press('Load');
    await see('already loaded');

    await upload('b.json.gz', zlib.gzipSync('[{"order_id": 1, "größe": "x"}, {"order_id": 2}]'));
    await see('b.json.gz');
    await press('Load');
    await see('Loaded 2 rows');
    await upload('c.csv', Buffer.from('größe\n', 'latin1'));
    await see('not UTF-8');
    assert.deepEqual(await rowsOf('SELECT * FROM files ORDER BY 1'), [[1, 'x'], [2, null], [largest, 'a;"b"']]);
  },

  async 'loads and jobs show their rejected rows'() {
    await visit('Loads');
    for (const [title, row] of [['Latest loads', `=1+1;y;${markup}`], ['Kafka jobs', `${markup},=1+1`]]) {
      await region(title).getByTitle('Show the rejected rows').first().click();
      await see(row, page.getByRole('dialog'));
      await press('Close');
    }
    await press('Pause');
    await see('paused', region('Kafka jobs'));
  },

  async 'the graphs move'() {
    await visit('Nodes');
    await see('alive', region('Nodes'));
    await see(/Process\d/, region('Memory'));
    await until(async () => {
      await root.query('INSERT INTO made VALUES (1)');
      return /By SQL[\d.]*[1-9]/.test(await region('Ingest, rows a second').textContent());
    });
  },

  async 'the theme follows the system, unless one is chosen'() {
    const ground = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    const light = await ground();
    await page.emulateMedia({ colorScheme: 'dark' });
    assert.notEqual(await ground(), light);
    await page.getByLabel('Theme').selectOption('Light');
    assert.equal(await ground(), light);
  },

  async 'no password is stored, and a changed one ends the login'() {
    await visit('Query');
    await editor().fill(`SET PASSWORD = PASSWORD('${DB_PASSWORD}')`);
    const stored = await page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }, document.cookie]));
    assert.ok(!stored.includes(DB_PASSWORD) && !stored.includes(btoa(`${DB_USER}:${DB_PASSWORD}`)), stored);
    await root.query('ALTER USER ?? IDENTIFIED BY ?', [DB_USER, 'größer']);
    await press('Run');
    await logIn(DB_USER, 'größer');
    await press('Log out');
    await logIn('root', '');
    await editor().waitFor();
    await page.reload();
    await editor().waitFor();
  },

  async 'another site can neither frame the console nor use its login'() {
    const site = http.createServer((_, reply) => reply.setHeader('Content-Type', 'text/html').end(`<iframe src="${origin}/"></iframe>`));
    await once(site.listen(0, '127.0.0.1'), 'listening');
    const other = await page.context().newPage();
    await other.goto(`http://127.0.0.1:${site.address().port}/`);
    assert.notEqual(other.frames()[1].url(), `${origin}/`);
    await other.evaluate((url) => Promise.allSettled([{ mode: 'no-cors' }, { headers: { Authorization: `Basic ${btoa('root:')}` } }].map((options) =>
      fetch(url, { ...options, method: 'POST', credentials: 'include', body: '{"sql": "DROP TABLE shop.made"}' }))), `${origin}/api/script`);
    assert.deepEqual(await rowsOf('SELECT max(n) FROM made'), [[7]]);
    site.close();
  },
};

function findChromium() {
  const found = process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, 'chromium')).find(fs.existsSync);
  return process.env.CHROMIUM ?? found ?? assert.fail('chromium is not on PATH, and CHROMIUM is not set');
}

async function main() {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
  try {
    await setUp();
    page = await (await browser.newContext({ colorScheme: 'light' })).newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on('dialog', (dialog) => faults.push(`a script ran: ${dialog.message()}`) && dialog.dismiss());
    page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
    page.on('request', (request) => new URL(request.url()).origin === origin || faults.push(`a request for ${request.url()}`));
    for (const [name, step] of Object.entries(steps)) {
      await step().catch(async (cause) => {
        throw new Error(`${name}: the page says:\n${await page.locator('body').innerText()}\n${faults.join('\n')}`, { cause });
      });
      assert.deepEqual(faults, [], name);
      assert.equal(await page.locator('main img').count(), 0, name);
    }
  } finally {
    await Promise.all([browser.close(), root?.end()]);
  }
  console.log('passed');
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
