// The changes of one key, in the order of their arrival.
import { quoteTable, records, statement } from '../api.js';
import { fill, h } from '../dom.js';
import { count, counted } from '../format.js';
import { valueCell } from '../grid.js';
import { address, badge, card, empty, field, heading, later, select } from '../widgets.js';

const mostShown = 500;

// EXPLAIN KEY gives these first, and then the table's own columns, which may have the same names.
const ownColumns = ['version', 'time', 'label', 'operation', 'won', 'reason', 'holds', 'sequence'];

const explanations = {
  first: 'It is the first change of this key.',
  'newer sequence': 'Its sequence is newer than the stored one.',
  tie: 'Its sequence equals the stored one, and it arrived later.',
  late: 'It came late: a newer sequence was already stored.',
  deleted: 'A delete with a newer sequence had already arrived.',
  truncated: 'The table was truncated.',
  'partition dropped': 'Its partition was dropped.',
  'temporary partition': 'It went to a temporary partition.',
};

function explain({ operation, reason, sequence }) {
  if (operation === 'existing' && reason === 'first') return 'The table held this when its history began.';
  if (reason === 'tie' && sequence === null) return 'The table has no sequence, so the last to arrive wins.';
  return explanations[reason] ?? reason;
}

function entry(change, before, names) {
  const won = change.won === '1';
  const removes = ['delete', 'truncate'].includes(change.operation);
  const differs = (i) => before && before.values[i] !== change.values[i];
  return h(`li.${won ? 'won' : 'lost'}`, { 'aria-current': change.holds === '1' && 'true' },
    h('div.when', h('time', change.time), h('small', `version ${change.version}`)),
    h('div.change',
      h('header',
        won ? badge('won', 'good') : badge('lost', 'bad'), badge(change.operation, removes ? 'warn' : 'plain'),
        h('span', explain(change)), change.holds === '1' && badge('present state', 'accent')),
      h('dl', names.map((name, i) => !(removes && change.values[i] === null) &&
        h('div', { class: differs(i) && 'differs' }, h('dt', name), h('dd', valueCell(change.values[i], name))))),
      h('small', [change.sequence && `sequence ${change.sequence}`, change.label && `label ${change.label}`].filter(Boolean).join(' · '))));
}

async function timeline({ db, name }, key, signal) {
  const { columns, rows, truncated } = await statement(`EXPLAIN KEY ${quoteTable(db, name)} (${key.map(() => '?')})`, key, { signal });
  if (rows.length === 0) return empty('The history has no change of this key.');
  const names = columns.slice(ownColumns.length).map((column) => column.name);
  let stored;
  const changes = rows.map((row) => {
    const change = { ...Object.fromEntries(ownColumns.map((own, i) => [own, row[i]])), values: row.slice(ownColumns.length), before: stored };
    if (change.won === '1') stored = change;
    return change;
  });
  const lost = changes.filter((change) => change.won !== '1').length;
  const summary = [
    `${counted(rows.length, 'change')}, of which ${count(lost)} lost.`,
    truncated && 'There are later ones, which did not fit.',
    rows.length > mostShown && `The last ${mostShown} of these are shown.`,
  ];
  return card('Changes, as they arrived',
    h('ol.timeline', changes.slice(-mostShown).map((change) => entry(change, change.before, names))),
    h('span.muted', { role: 'status' }, summary.filter(Boolean).join(' ')));
}

const keyColumns = ({ db, name }) => records(`
  SELECT column_name AS name FROM information_schema.key_column_usage WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`,
[db, name]);

export async function keyPage(parameters, signal) {
  const tables = await records(`
    SELECT table_schema AS db, table_name AS name FROM information_schema.key_conflicts WHERE history_table IS NOT NULL ORDER BY 1, 2`);
  if (tables.length === 0) {
    return [heading('Key history'), h('section.card', empty('No table keeps a history yet. A Unique table starts one with ',
      h('code', 'ALTER TABLE t SET ("history_table" = "t_history")')))];
  }
  const named = tables.find(({ db, name }) => db === parameters.get('db') && name === parameters.get('table'));
  const table = named ?? tables[0];
  const key = named ? parameters.getAll('key') : [];
  const addressOf = ({ db, name }, values) => address('key', [['db', db], ['table', name], ...values.map((value) => ['key', value])]);

  const chooser = select(tables.map(({ db, name }, i) => [String(i), `${db}.${name}`]), String(tables.indexOf(table)), {
    onchange: () => location.assign(addressOf(tables[chooser.value], [])),
  });
  const columns = await keyColumns(table);
  const inputs = columns.map((_, i) => h('input', { value: key[i], autocomplete: 'off', 'data-first': i === 0 }));
  const body = h('div', key.length > 0 ? later(() => timeline(table, key, signal)) : empty('Give a key to see why its row is what it is.'));
  function onsubmit(event) {
    event.preventDefault();
    const values = inputs.map((input) => input.value);
    history.replaceState(null, '', addressOf(table, values));
    fill(body, later(() => timeline(table, values, signal)));
  }
  return [
    heading('Key history'),
    h('form.card.tools.padded', { onsubmit }, field('Table', chooser), columns.map(({ name }, i) => field(name, inputs[i])), h('button.primary', 'Explain')),
    body,
  ];
}
