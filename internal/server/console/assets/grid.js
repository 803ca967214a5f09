// A result as a table, a page at a time.
import { fill, h } from './dom.js';
import { count } from './format.js';
import { button, dialog, empty } from './widgets.js';

const cellsPerPage = 5000;
const mostRowsPerPage = 200;
const longestCell = 80;

/** A long value is cut, and opens in full. */
export function valueCell(value, name) {
  if (value === null) return h('span.null', 'NULL');
  if (value.length <= longestCell && !value.includes('\n')) return value;
  const start = value.slice(0, longestCell).split('\n')[0];
  return button(`${start}…`, () => dialog(name, h('pre.text', value)), { class: 'cut', title: 'Show the whole value' });
}

export function grid({ columns, rows }) {
  const pageRows = Math.max(1, Math.min(mostRowsPerPage, Math.floor(cellsPerPage / columns.length)));
  const side = (column) => ({ class: column.numeric && 'number' });
  const head = h('tr', h('th.ordinal', '#'), columns.map((column) => h('th', side(column), column.name, h('small', column.type))));
  const body = h('tbody');
  const scroller = h('div.scroller', { tabindex: 0, role: 'region', 'aria-label': 'Rows' },
    h('table.values', h('thead', head), body), rows.length === 0 && empty('No rows.'));
  const place = h('span.muted');
  const previous = button('Previous', () => show(first - pageRows));
  const next = button('Next', () => show(first + pageRows));
  let first = 0;

  function show(start) {
    first = start;
    const page = rows.slice(first, first + pageRows);
    fill(body, page.map((row, i) => h('tr',
      h('td.ordinal', String(first + i + 1)),
      row.map((value, c) => h('td', side(columns[c]), valueCell(value, columns[c].name))))));
    fill(place, `${count(first + 1)}–${count(first + page.length)} of ${count(rows.length)}`);
    previous.disabled = first === 0;
    next.disabled = first + pageRows >= rows.length;
    scroller.scrollTop = 0;
  }
  show(0);
  return h('div.grid', scroller, rows.length > pageRows && h('footer.tools', place, previous, next));
}
