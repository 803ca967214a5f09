// The nodes, and graphs of the one that serves the console.
import { metrics, records } from '../api.js';
import { createChart } from '../chart.js';
import { h } from '../dom.js';
import { bytes, count, rough } from '../format.js';
import { badge, bar, card, figures, heading, list, live, render, repeat } from '../widgets.js';

const samplePauseMs = 2000;
const nodesPauseMs = 10_000;
const spanMs = 5 * 60_000;
const shortestSpanMs = 30_000;

const level = (name) => (sample) => sample.values.get(name);

/** A counter that fell has been reset by a restart, and gives no rate. */
const rate = (name) => (sample, before) => {
  const perSecond = 1000 * (sample.values.get(name) - before?.values.get(name)) / (sample.time - before?.time);
  return perSecond >= 0 ? perSecond : NaN;
};

const graphs = [
  {
    title: 'Ingest, rows a second',
    series: { Loaded: rate('load_rows_total{outcome="loaded"}'), 'By SQL': rate('affected_rows_total'), Rejected: rate('load_rows_total{outcome="rejected"}') },
  },
  {
    title: 'Statements a second',
    series: { Queries: rate('statement_seconds_count{kind="query"}'), Writes: rate('statement_seconds_count{kind="write"}') },
  },
  {
    title: 'Memory', format: bytes, unit: 1024,
    series: { 'In use': level('memory_reserved_bytes'), Cache: level('cache_bytes'), Process: level('process_resident_memory_bytes') },
  },
  {
    title: 'Commits a second',
    series: { Commits: rate('commits_total'), Syncs: rate('commit_syncs_total') },
  },
];

// They outlive a visit, so the graphs go on where they were.
let samples = [];

function dataOf({ series, format = rough, unit }) {
  const now = samples.at(-1).time;
  const span = Math.max(shortestSpanMs, now - samples[0].time);
  return {
    kind: 'line', format, unit,
    labels: samples.map(({ time }) => new Date(time).toLocaleTimeString('en-GB')),
    positions: samples.map(({ time }) => 1 - (now - time) / span),
    series: Object.entries(series).map(([name, read]) => {
      const values = samples.map((sample, i) => read(sample, samples[i - 1]));
      return { name, values, texts: values.map((value) => (Number.isFinite(value) ? format(value) : '–')) };
    }),
  };
}

function presentFigures(values) {
  const failed = values.get('failed_tablets');
  return figures([
    ['Memory budget', bytes(values.get('memory_budget_bytes'))],
    ['Unflushed', bytes(values.get('unflushed_bytes'))],
    ['Tablets', [count(values.get('tablets')), ' ', failed > 0 && badge(`${failed} failed`, 'bad')]],
    ['Most runs in a tablet', count(values.get('tablet_rowsets_max'))],
    ['Compactions', count(values.get('compactions_total'))],
    ['MySQL connections', count(values.get('mysql_connections'))],
  ]);
}

function stateOf(node) {
  if (node.alive !== 'true') return badge('down', 'bad');
  return node.systemdecommissioned === 'true' ? badge('leaving', 'warn') : badge('alive', 'good');
}

async function nodesView(signal) {
  const [frontends, backends] = await Promise.all(['SHOW FRONTENDS', 'SHOW BACKENDS'].map((sql) => records(sql, [], { signal })));
  const addressOf = (node) => `${node.host}:${node.httpport}`;
  const nodes = Array.from(Map.groupBy([...frontends, ...backends], addressOf).values(), (roles) => Object.assign({}, ...roles));
  const roleOf = (node) => (node.ismaster === 'true' ? 'master' : node.role?.toLowerCase() ?? 'backend');
  return list([
    { title: 'Node', cell: (node) => [addressOf(node), ' ', node.currentconnected === 'Yes' && badge('this one', 'accent')] },
    { title: 'Role', cell: roleOf },
    { title: 'State', cell: stateOf },
    { title: 'Started', cell: (node) => h('span.muted', node.laststarttime) },
    { title: 'Tablets', numeric: true, cell: (node) => count(node.tabletnum) },
    { title: 'Data', numeric: true, cell: (node) => node.datausedcapacity ?? '–' },
    { title: 'Disk used', numeric: true, cell: (node) => (node.usedpct ? [node.usedpct, bar(parseFloat(node.usedpct) / 100)] : '–') },
    { title: 'Version', cell: (node) => node.version },
    { title: 'Message', cell: (node) => h('span.message', node.errmsg) },
  ], nodes);
}

export function nodesPage(_, signal) {
  const charts = graphs.map(({ title }) => createChart(title));
  const present = h('section.card');
  repeat(signal, samplePauseMs, () => render(present, async () => {
    const sample = { values: await metrics(signal), time: Date.now() };
    samples = [...samples.filter(({ time }) => sample.time - time <= spanMs), sample];
    charts.forEach((chart, i) => chart.update(dataOf(graphs[i])));
    return presentFigures(sample.values);
  }));
  return [
    heading('Nodes'),
    h('section.card', { 'aria-label': 'Nodes' }, live(signal, nodesPauseMs, () => nodesView(signal))),
    present,
    h('div.halves', graphs.map(({ title }, i) => card(title, charts[i].node))),
  ];
}
