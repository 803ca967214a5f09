// The SQL editor.
import { quoteName, script, statement } from '../api.js';
import { columnsOfDatabase, databases } from '../catalog.js';
import { fill, h } from '../dom.js';
import { createEditor } from '../editor.js';
import { planView } from '../plan.js';
import { resultView } from '../result.js';
import { address, button, empty, field, notice, render, select, setChoices, tabs } from '../widgets.js';

// The browser may write its storage to disk, so a text that might hold a secret stays out of it.
const mayHoldSecret = /identified|password|secret|token|access_key|kafka/i;

function keepDraft(text) {
  sessionStorage.setItem('draft', mayHoldSecret.test(text) || text.length > 1e6 ? '' : text);
}

function scriptView({ results, error }) {
  const views = results.map((result, i) => [`Statement ${i + 1}`, () => resultView(result)]);
  if (error) views.push([`Statement ${views.length + 1} failed`, () => notice(error)]);
  if (views.length <= 1) return views[0]?.[1]() ?? empty('There is no statement to run.');
  const panel = h('div.panel');
  return [h('header.statements', tabs(views, panel, views.length - 1)), panel];
}

async function schemaView(database, editor) {
  const tables = Map.groupBy(await columnsOfDatabase(database), (column) => column.table_name);
  const entry = (name, ...content) => button(content, () => editor.insert(quoteName(name)), { title: `Insert ${name}` });
  function ontoggle({ target }, table) {
    fill(target.lastChild, target.open && [
      tables.get(table).map(({ name, type }) => entry(name, h('span', name), h('small', type))),
      button('Select its rows', () => editor.offer(`SELECT * FROM ${quoteName(table)} LIMIT 100`), { class: 'action' }),
    ]);
  }
  if (tables.size === 0) return empty('No tables yet.');
  return Array.from(tables.keys(), (table) => h('details', { ontoggle: (event) => ontoggle(event, table) }, h('summary', table), h('div')));
}

function createWorkbench() {
  const editor = createEditor(sessionStorage.getItem('draft') ?? '', keepDraft);
  const database = select([], null, { onchange: showSchema });
  const limit = select([['1000', '1,000'], ['10000', '10,000'], ['100000', '100,000']], '1000');
  const schema = h('div.schema');
  const output = h('section.card.output', { 'aria-label': 'Result' }, empty('Ctrl+Enter runs the selection, or else all the text.'));
  let running = null;

  function showSchema() {
    sessionStorage.setItem('database', database.value);
    const shown = h('div');
    fill(schema, shown);
    return render(shown, () => schemaView(database.value, editor));
  }
  async function refresh(chosen) {
    setChoices(database, await databases(), chosen ?? sessionStorage.getItem('database'));
    await showSchema();
  }

  async function start(work) {
    const sql = editor.chosenText();
    if (running || sql === '') return;
    running = new AbortController();
    cancel.disabled = false;
    fill(output, h('p.empty.busy', { role: 'status' }, 'Running… Esc cancels.'));
    await render(output, () => work(sql, { database: database.value, signal: running.signal }));
    if (running.signal.aborted) fill(output, notice('Cancelled. A write that had already committed stays.', 'warn'));
    running = null;
    cancel.disabled = true;
  }
  const run = () => start(async (sql, options) => {
    const reply = await script(sql, { ...options, limit: Number(limit.value) });
    const mayHaveChanged = reply.results.some((result) => !result.columns);
    if (mayHaveChanged) await refresh(reply.database).catch((error) => fill(schema, notice(error.message)));
    return scriptView(reply);
  });
  // As one statement, so that a second one in the text is refused rather than run.
  const explain = (words) => () => start(async (sql, options) =>
    planView(await statement(`${words} ${sql.replace(/^explain(\s+analyze)?\s/i, '')}`, [], options)));
  const [plan, profile] = [explain('EXPLAIN'), explain('EXPLAIN ANALYZE')];
  const cancel = button('Cancel', () => running?.abort(), { disabled: true, title: 'Esc' });

  function onKey(event) {
    if (event.key === 'Escape') running?.abort();
    if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (event.altKey) profile();
    else if (event.shiftKey) plan();
    else run();
  }
  const node = [
    h('aside.card', field('Database', database), schema),
    h('section.card.compose', editor.node, h('footer.tools.inline',
      button('Run', run, { class: 'primary', title: 'Ctrl+Enter' }),
      button('Plan', plan, { title: 'Ctrl+Shift+Enter' }),
      button('Profile', profile, { title: 'Ctrl+Alt+Enter' }),
      cancel,
      field('Most rows', limit))),
    output,
  ];
  return { node, editor, refresh, onKey };
}

// It outlives a visit, so the text, the result and a running query are there on return.
let workbench;
let offered;

/** Shows a statement in the editor without running it. It does not travel in the address, so no link can plant one. */
export function openInEditor(database, sql) {
  offered = { database, sql };
  location.hash = address('query');
}

export async function queryPage(_, signal) {
  workbench ??= createWorkbench();
  const offer = offered;
  offered = undefined;
  if (offer) workbench.editor.offer(offer.sql);
  await workbench.refresh(offer?.database);
  addEventListener('keydown', workbench.onKey, { signal });
  return workbench.node;
}
