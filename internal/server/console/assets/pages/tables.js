// Every table that the user may see.
import { advice, modelBadge, tables } from '../catalog.js';
import { fill, h } from '../dom.js';
import { bytes, count, counted } from '../format.js';
import { badge, bar, card, empty, heading, link, list } from '../widgets.js';

const mostListed = 1000;
const mostAdvised = 100;

/** Returns a Map from tables to nodes, which fill one after another. */
function adviceCells(all, signal) {
  const cells = new Map(all.filter((table) => table.model).slice(0, mostAdvised).map((table) => [table, h('span.muted')]));
  async function ask() {
    for (const [table, cell] of cells) {
      if (signal.aborted) return;
      // The table's own page gives the reason of a failure.
      const found = await advice(table, signal).catch(() => null);
      if (!found) fill(cell, '–');
      else fill(cell, found.length > 0 ? badge(counted(found.length, 'warning'), 'warn') : 'none');
    }
  }
  ask();
  return cells;
}

export async function tablesPage(signal) {
  const all = await tables();
  const advised = adviceCells(all, signal);
  const largest = all.reduce((most, table) => Math.max(most, table.data_length), 0);
  const columns = [
    { title: 'Table', cell: ({ db, name }) => link(name, 'tables', { db, table: name }) },
    { title: 'Model', cell: (table) => modelBadge(table.model) },
    { title: 'Key', cell: (table) => h('code', table.model_key) },
    { title: 'Stored rows', numeric: true, cell: (table) => count(table.table_rows) },
    { title: 'Size', numeric: true, cell: (table) => [bytes(table.data_length), bar(table.data_length / largest)] },
    { title: 'Advice', cell: (table) => advised.get(table) },
    { title: 'Last write', cell: (table) => h('span.muted', table.update_time) },
  ];
  const body = h('div.stack');
  const filter = h('input', { type: 'search', placeholder: 'Filter by name', 'aria-label': 'Filter', 'data-first': true, oninput: show });
  function show() {
    const matches = all.filter(({ db, name }) => `${db}.${name}`.toLowerCase().includes(filter.value.toLowerCase()));
    fill(body,
      Array.from(Map.groupBy(matches.slice(0, mostListed), (table) => table.db), ([db, some]) => card(db, list(columns, some))),
      matches.length === 0 && empty(all.length === 0 ? 'There are no tables that this account may see.' : 'No table has such a name.'),
      matches.length > mostListed && empty(`These are the first ${count(mostListed)} of ${count(matches.length)}.`));
  }
  show();
  return [heading('Tables', filter), body];
}
