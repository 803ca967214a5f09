// Loads a file into a table.
import { streamLoad } from '../api.js';
import * as catalog from '../catalog.js';
import { firstRows, guessSeparator, separators } from '../csv.js';
import { fill, h } from '../dom.js';
import { csvHeaders, inspect } from '../file.js';
import { bytes, count, counted, duration } from '../format.js';
import { valueCell } from '../grid.js';
import { logID, rejectedRows } from '../rejected.js';
import { button, card, empty, field, heading, later, notice, select } from '../widgets.js';

const previewRows = 6;
const [undecided, leftOut] = ['', 'out'];

/** So that `Order ID` matches order_id. */
const essence = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

function matchOf(name, columns) {
  const exact = columns.findIndex((column) => column.name === name);
  return exact >= 0 ? exact : columns.findIndex((column) => essence(column.name) === essence(name));
}

/** Lets the user say where each field of a CSV file goes. A name that matches no column is never guessed at. */
function createMapping(text, columns) {
  const separator = select(separators, guessSeparator(text), { onchange: show });
  const firstLine = select([['names', 'Names'], ['values', 'Values']], 'names', { onchange: show });
  const preview = h('div.scroller');
  const choices = [[undecided, 'Choose…'], [leftOut, 'Leave out'], ...columns.map(({ name }, i) => [String(i), `→ ${name}`])];
  let targets;
  function show() {
    const rows = firstRows(text, separator.value, previewRows);
    const hasNames = firstLine.value === 'names';
    targets = rows[0].map((name, i) =>
      select(choices, String(hasNames ? matchOf(name, columns) : i), { required: true, 'aria-label': `Column for field ${i + 1}` }));
    fill(preview, h('table.values',
      h('thead', h('tr', targets.map((target) => h('th', target)))),
      h('tbody', rows.map((row, i) => h('tr', { class: hasNames && i === 0 && 'names' }, row.map((value) => h('td', valueCell(value, 'Field'))))))));
  }
  show();
  return {
    node: [h('div.tools.padded', field('Separator', separator), field('The first line has', firstLine)), preview],
    headers: () => csvHeaders(separator.value, firstLine.value === 'names', targets.map(({ value }) => columns[value]?.name ?? null)),
  };
}

function replyView(reply) {
  if (reply.ExistingJobStatus === 'FINISHED') return notice('This file is already loaded. Choose it again to load it a second time.', 'warn');
  const parts = [
    `Loaded ${counted(reply.NumberLoadedRows, 'row')} in ${duration(reply.LoadTimeMs)}.`,
    reply.NumberFilteredRows > 0 && `Rejected ${count(reply.NumberFilteredRows)}.`,
    reply.NumberLostRows > 0 && `${count(reply.NumberLostRows)} lost to a newer row of the same key.`,
  ];
  return [
    reply.Status === 'Success'
      ? notice(parts.filter(Boolean).join(' '), reply.NumberFilteredRows > 0 ? 'warn' : 'good')
      : notice(`${reply.Status === 'Fail' ? 'Nothing was loaded' : reply.Status}: ${reply.Message}`),
    reply.ErrorURL && rejectedRows([logID(reply.ErrorURL)]),
  ];
}

async function loadForm(file, { db, name }) {
  const [{ format, text, headers }, columns] = await Promise.all([inspect(file), catalog.columns(db, name)]);
  const mapping = format === 'csv' ? createMapping(text, columns) : null;
  // Every try has this label, so the file loads once however often it is sent.
  const label = `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  const badRows = select([['0', 'Load nothing'], ['1', 'Load the others']], '0');
  const submit = h('button.primary', 'Load');
  const progress = h('progress', { hidden: true, 'aria-label': 'Sent' });
  const cancel = button('Cancel', () => sending.abort(), { disabled: true });
  const outcome = h('div');
  let sending;

  function setBusy(busy) {
    submit.disabled = busy;
    cancel.disabled = progress.hidden = !busy;
  }
  async function onsubmit(event) {
    event.preventDefault();
    sending = new AbortController();
    setBusy(true);
    fill(outcome);
    try {
      const all = { ...headers, ...mapping?.headers(), label, max_filter_ratio: badRows.value };
      const onProgress = (share) => progress.setAttribute('value', share);
      const reply = await streamLoad(db, name, all, file, { signal: sending.signal, onProgress });
      fill(outcome, replyView(reply));
    } catch (error) {
      const cause = sending.signal.aborted ? 'Cancelled.' : error.message;
      fill(outcome, notice(`${cause} Loads lists the outcome under the label ${label}. It is safe to press Load again.`, 'warn'));
    }
    setBusy(false);
    outcome.scrollIntoView({ block: 'nearest' });
  }
  return card(`${file.name} · ${bytes(file.size)}`, h('form', { onsubmit },
    mapping?.node ?? h('p.remark', 'Its fields go to the columns of the same names. Any others are left out.'),
    h('footer.tools.padded', field('If some rows are bad', badRows), submit, cancel, progress),
    outcome));
}

export async function uploadPage(parameters) {
  const tables = (await catalog.tables()).filter((table) => table.model);
  if (tables.length === 0) return [heading('Upload'), h('section.card', empty('There is no table to load into yet.'))];
  const named = tables.findIndex(({ db, name }) => db === parameters.get('db') && name === parameters.get('table'));
  const choices = [[undecided, 'Choose…'], ...tables.map(({ db, name }, i) => [String(i), `${db}.${name}`])];
  const table = select(choices, String(named), { 'data-first': true, onchange: show });
  const chooser = h('input', { type: 'file', 'aria-label': 'File', onchange: take });
  const body = h('div');
  let file;

  function take() {
    [file] = chooser.files;
    chooser.value = ''; // so that the same file can be chosen again
    show();
  }
  function show() {
    if (!file) return;
    fill(body, table.value === undecided ? empty(`Choose a table for ${file.name}.`) : later(() => loadForm(file, tables[table.value])));
  }
  return [
    heading('Upload'),
    h('section.card.padded.stack', field('Into the table', table),
      h('div.drop', chooser, h('b', 'Drop a file here, or choose one'), h('span.muted', 'CSV, TSV, JSON, Parquet, ORC or Arrow, also with gzip'))),
    body,
  ];
}
