// Draws the text of EXPLAIN as a tree.
import { h } from './dom.js';
import { bytes, count, counted, duration } from './format.js';
import { bar, tabs } from './widgets.js';

// An operator that takes this share of the time stands out.
const hotShare = 0.3;

const headLine = /^(?<head>.*) {2}\(~(?<estimate>\d+) rows(?:; (?<measures>[^()]*))?\)$/s;
const operatorName = /^(?:join op: )?(?<name>[A-Z]+(?: (?!BY\b|ON\b)[A-Z]+\b)*):?\s*(?<rest>.*)$/s;
const plainOperator = /^(?<name>FILTER|PROJECT|WITH|READ|LIST|SCAN)(?: TABLE:)?\s*(?<rest>.*)$/s;

/**
 * A node's first line starts with `first`, and its others with `rest`: its details, and then its inputs. A lone input keeps
 * that margin, and several branch off it. So margins alone decide the shape, whatever a name or a string holds.
 */
function parse(lines) {
  let at = 0;
  const next = (margin) => lines[at]?.startsWith(margin);
  function node(first, rest) {
    const line = lines[at++].slice(first.length);
    const { head = line, estimate, measures = '' } = line.match(headLine)?.groups ?? {};
    const { name = head, rest: subject = '' } = (head.match(plainOperator) ?? head.match(operatorName))?.groups ?? {};
    const details = subject ? [subject] : [];
    while (next(`${rest}|  `) || next(`${rest}   `)) details.push(lines[at++].slice(rest.length + 3));
    const inputs = [];
    while (next(`${rest}+- `)) inputs.push(node(`${rest}+- `, rest + (lines[at + 1]?.startsWith(`${rest}|  `) ? '|  ' : '   ')));
    if (inputs.length === 0 && next(rest)) inputs.push(node(rest, rest));
    const measured = Object.fromEntries(Array.from(measures.matchAll(/(\w+)=([\d.]+)/g), ([, key, value]) => [key, value]));
    return { name, details, estimate, measured, neverRan: measures === 'never ran', inputs };
  }
  return node('', '');
}

const totalTime = (node) => node.inputs.reduce((sum, input) => sum + totalTime(input), Number(node.measured.time ?? 0));

function rowsOf({ measured, estimate, neverRan }) {
  if (!measured.rows) return [estimate && `about ${counted(estimate, 'row')}`, neverRan && h('small', 'never ran')];
  return [
    h('b', counted(measured.rows, 'row')),
    estimate && h('small', `estimated ${count(estimate)}`),
    measured.index_skipped_rows && h('small', `indexes skipped ${count(measured.index_skipped_rows)}`),
    measured.moved && h('small', `moved ${bytes(measured.moved)}`),
  ];
}

const costOf = ({ time, memory, spilled }, share) => [
  h('span', h('b', duration(Number(time))), bar(share)),
  h('small', memory > 0 && `${bytes(memory * 1024)} · `, `${Math.round(100 * share)}% of the time`),
  spilled && h('small.cut-short', `spilled ${bytes(spilled * 1024)}`),
];

function branch(node, total) {
  const share = node.measured.time / total || 0;
  const [subject, ...details] = node.details;
  return h('li',
    h(share >= hotShare ? 'div.operator.hot' : 'div.operator',
      h('div.work', h('div', h('h3', node.name), ' ', h('code', subject)), details.map((detail) => h('code.muted', detail))),
      h('div.measure', rowsOf(node)),
      node.measured.time && h('div.measure', costOf(node.measured, share))),
    node.inputs.length > 0 && h('ul', node.inputs.map((input) => branch(input, total))));
}

export function planView({ rows, milliseconds }) {
  const lines = rows.map(([line]) => line);
  const root = parse(lines);
  const total = totalTime(root);
  const scrolling = (content) => h('div.scroller', { tabindex: 0, role: 'region', 'aria-label': 'Plan' }, content);
  const panel = h('div.panel');
  const summary = root.measured.time
    ? `Ran in ${duration(milliseconds)}. An operator's time leaves out its inputs, and is summed over the workers.`
    : 'The query has not run, so its rows are estimates.';
  return [
    h('header', tabs([
      ['Tree', () => scrolling(h('ul.plan', branch(root, total)))],
      ['Text', () => scrolling(h('pre.code', lines.join('\n')))],
    ], panel), h('span.summary', { role: 'status' }, summary)),
    panel,
  ];
}
