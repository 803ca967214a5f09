// One table: its model, size, advice, compaction and definition.
import { quoteTable, records, statement } from '../api.js';
import * as catalog from '../catalog.js';
import { h } from '../dom.js';
import { coloured } from '../editor.js';
import { bytes, count, counted } from '../format.js';
import { badge, bar, button, card, empty, figures, heading, later, link, list, notice, render } from '../widgets.js';
import { openInEditor } from './query.js';

const mostTablets = 16;

async function adviceView(table) {
  const advice = await catalog.advice(table);
  if (advice.length === 0) return notice('The adviser finds nothing wrong with this model.', 'good');
  return advice.map(({ problem, evidence, remedy }) => h('article.advice',
    h('p', problem),
    evidence && h('p.muted', evidence),
    h('details', h('summary', 'The statements that would mend it'), h('pre.code', coloured(remedy))),
    button('Open in the editor', () => openInEditor(table.db, remedy))));
}

async function conflictsView({ db, name }) {
  const [found] = await records('SELECT * FROM information_schema.key_conflicts WHERE table_schema = ? AND table_name = ?', [db, name]);
  if (!found) return empty('Nothing has been counted.');
  return [
    figures([
      ['Written', count(found.rows_written)], ['Replaced', count(found.rows_replaced)], ['Late, dropped', count(found.late_rows)],
      ['Ties', count(found.ties)], ['Stopped by a delete', count(found.stopped_by_delete)],
    ]),
    h('p.remark', found.counted_since && `Counted since ${found.counted_since}. `,
      found.reconciled_at && `At ${found.reconciled_at}, ${counted(found.mismatches, 'key')} differed from the history. `,
      found.history_table ? link("Look up a key's history", 'key', { db, table: name }) : 'The table keeps no history.'),
  ];
}

async function tabletsView({ db, name }) {
  const tablets = (await records(`SHOW TABLETS FROM ${quoteTable(db, name)}`)).sort((a, b) => b.versioncount - a.versioncount);
  const most = Math.max(10, tablets[0]?.versioncount ?? 0);
  return [
    list([
      { title: 'Tablet', cell: (tablet) => tablet.tabletid },
      { title: 'Node', cell: (tablet) => tablet.backendid },
      { title: 'Rows', numeric: true, cell: (tablet) => count(tablet.rowcount) },
      { title: 'Size', numeric: true, cell: (tablet) => bytes(tablet.localdatasize) },
      { title: 'Sorted runs', numeric: true, cell: (tablet) => [count(tablet.versioncount), bar(tablet.versioncount / most)] },
    ], tablets.slice(0, mostTablets)),
    h('p.remark', tablets.length > mostTablets && `The ${mostTablets} with the most runs, of ${count(tablets.length)}. `,
      'Compaction merges runs in the background. Fewer are quicker to read.'),
  ];
}

function compactionCard(table) {
  const body = later(() => tabletsView(table));
  const compact = button('Compact now', async () => {
    compact.disabled = true;
    await render(body, () => statement(`ADMIN COMPACT TABLE ${quoteTable(table.db, table.name)}`).then(() => tabletsView(table)));
    compact.disabled = false;
  });
  return card('Compaction', body, compact);
}

const columnsView = async ({ db, name }) => list([
  { title: 'Column', cell: (column) => [column.name, ' ', column.column_key && badge('key', 'accent')] },
  { title: 'Type', cell: (column) => h('code', column.type, column.is_nullable === 'NO' && ' NOT NULL') },
  { title: 'Default', cell: (column) => h('code', column.column_default) },
  { title: 'Comment', cell: (column) => h('span.muted', column.column_comment) },
], await catalog.columns(db, name));

async function definitionView({ db, name }) {
  const { rows } = await statement(`SHOW CREATE TABLE ${quoteTable(db, name)}`);
  return h('pre.code', coloured(rows[0][1]));
}

export async function tablePage(parameters) {
  const table = await catalog.table(parameters.get('db') ?? '', parameters.get('table'));
  const { db, name, model } = table;
  const section = (title, view) => card(title, later(() => view(table)));
  return [
    heading([link(db, 'tables'), h('span.muted', ' / '), name, ' ', catalog.modelBadge(model)],
      button('Query', () => openInEditor(db, `SELECT * FROM ${quoteTable(db, name)} LIMIT 100`)),
      model && h('span.button', link('Upload a file', 'upload', { db, table: name }))),
    table.table_comment !== '' && h('p.muted', table.table_comment),
    model && h('section.card', figures([
      ['Stored rows', count(table.table_rows)], ['Size', bytes(table.data_length)], ['Partitions', count(table.partition_num)],
      ['Buckets', count(table.buckets_num)], ['Last write', table.update_time ?? '–'],
    ])),
    h('div.halves',
      model && h('div.stack', section('Advice', adviceView), model === 'UNI' && section('Key conflicts', conflictsView), compactionCard(table)),
      h('div.stack', section('Columns', columnsView), section('Definition', definitionView))),
  ];
}
