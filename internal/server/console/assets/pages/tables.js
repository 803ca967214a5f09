// Every table that the user may see.
import { modelBadge, tables } from '../catalog.js';
import { fill, h } from '../dom.js';
import { bytes, count } from '../format.js';
import { bar, card, empty, heading, link, list } from '../widgets.js';

const mostListed = 1000;

export async function tablesPage() {
  const all = await tables();
  const largest = all.reduce((most, table) => Math.max(most, table.data_length), 0);
  const columns = [
    { title: 'Table', cell: ({ db, name }) => link(name, 'tables', { db, table: name }) },
    { title: 'Model', cell: (table) => modelBadge(table.model) },
    { title: 'Key', cell: (table) => h('code', table.model_key) },
    { title: 'Stored rows', numeric: true, cell: (table) => count(table.table_rows) },
    { title: 'Size', numeric: true, cell: (table) => [bytes(table.data_length), bar(table.data_length / largest)] },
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
