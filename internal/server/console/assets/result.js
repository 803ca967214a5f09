// What one statement gave: its rows as a table or a chart, or its count of affected rows.
import { createChart } from './chart.js';
import { download } from './csv.js';
import { h } from './dom.js';
import { count, counted, duration } from './format.js';
import { grid } from './grid.js';
import { button, empty, field, notice, select, tabs } from './widgets.js';

const mostPoints = 2000;
const mostSeries = 6;

/** Returns where each value lies between the first and the last, if they are numbers or times that ascend. */
function positionsOf(column, values) {
  const asTime = (value) => Date.parse(`${value.slice(0, 10)}T${value.slice(11) || '00:00'}Z`);
  if (values.includes(null) || !(column.numeric || column.type.startsWith('DATE'))) return undefined;
  const numbers = values.map(column.numeric ? Number : asTime);
  const span = numbers.at(-1) - numbers[0];
  const ascends = span > 0 && Number.isFinite(span) && numbers.every((number, i) => i === 0 || number >= numbers[i - 1]);
  return ascends ? numbers.map((number) => (number - numbers[0]) / span) : undefined;
}

/** Times that are all midnight are named by their days. */
function labelsOf(column, values) {
  const days = column.type.startsWith('DATETIME') && values.every((value) => value?.endsWith(' 00:00:00'));
  return values.map((value) => (days ? value.slice(0, 10) : value ?? 'NULL'));
}

function chartView({ columns, rows: allRows }) {
  const rows = allRows.slice(0, mostPoints);
  const indexed = columns.map((column, index) => ({ ...column, index }));
  const numeric = indexed.filter((column) => column.numeric);
  if (numeric.length === 0 || rows.length === 0) return empty('A chart needs rows, and a column of numbers.');
  const valuesOf = (column) => rows.map((row) => row[column.index]);
  const choicesOf = (some) => some.map(({ index, name }) => [String(index), name]);

  const firstAcross = indexed.find((column) => !column.numeric) ?? indexed[0];
  const kind = select([['bar', 'Bars'], ['line', 'Lines']], rows.length > 40 ? 'line' : 'bar');
  const across = select(choicesOf(indexed), String(firstAcross.index));
  const up = select([...choicesOf(numeric), ['all', 'All numbers']], String(numeric.at(-1).index));
  const chart = createChart('Chart of the result');
  function update() {
    const axis = indexed[across.value];
    const others = numeric.filter((column) => column !== axis).slice(0, mostSeries);
    chart.update({
      kind: kind.value,
      labels: labelsOf(axis, valuesOf(axis)),
      positions: kind.value === 'line' ? positionsOf(axis, valuesOf(axis)) : undefined,
      series: (up.value === 'all' ? others : [indexed[up.value]]).map((column) =>
        ({ name: column.name, texts: valuesOf(column), values: valuesOf(column).map((value) => Number(value ?? NaN)) })),
    });
  }
  update();
  return h('div.chart-view',
    h('div.tools.inline', { onchange: update }, field('Draw', kind), field('Across', across), field('Up', up),
      allRows.length > rows.length && h('span.muted', `The first ${count(mostPoints)} rows are drawn.`)),
    chart.node);
}

export function resultView(result) {
  const warnings = (result.warnings ?? []).map((text) => notice(text, 'warn'));
  const took = duration(result.milliseconds);
  if (!result.columns) return [notice(`Done in ${took}. ${counted(result.affected_rows, 'row')} affected.`, 'good'), warnings];

  const panel = h('div.panel');
  const size = counted(result.rows.length, 'row');
  return [
    h('header',
      tabs([['Table', () => grid(result)], ['Chart', () => chartView(result)]], panel),
      h('span.summary', { role: 'status' }, result.truncated ? h('b.cut-short', `The first ${size}; there are more`) : size, ` · ${took}`),
      h('div.tools', button('Download CSV', () => download(result)))),
    warnings,
    panel,
  ];
}
