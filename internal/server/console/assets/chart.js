// Bar and line charts in SVG. Only positions are computed from floating-point numbers: a point's own text is shown as it came.
import { fill, h, svg } from './dom.js';
import { rough } from './format.js';

const margin = { top: 12, right: 16, bottom: 26, left: 62 };
const characterWidth = 6.6;
const longestLabel = 20;

/** Returns round values that span the given ones and zero. A step is a round multiple of a power of `unit`. */
function ticksFor(values, unit) {
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  const high = values.reduce((a, b) => Math.max(a, b), 0) || (low < 0 ? 0 : 1);
  const least = high / 4 - low / 4;
  const scale = unit ** Math.floor(Math.log(least) / Math.log(unit));
  const power = scale * 10 ** Math.floor(Math.log10(least / scale));
  const step = power * ([1, 2, 2.5, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function draw({ kind, labels, positions, series, format = rough, unit = 10 }, width, height) {
  const ticks = ticksFor(series.flatMap(({ values }) => values.filter(Number.isFinite)), unit);
  const inner = width - margin.left - margin.right;
  const band = inner / labels.length;
  const x = (i) => margin.left + (positions ? positions[i] * inner : (i + 0.5) * band);
  const y = (value) => margin.top + (height - margin.top - margin.bottom) * (ticks.at(-1) - value) / (ticks.at(-1) - ticks[0]);

  function bars({ values }, place) {
    const thickness = Math.min(56, 0.72 * band / series.length);
    return values.map((value, i) => Number.isFinite(value) && svg('rect', {
      x: x(i) + (place - series.length / 2) * thickness, width: thickness * 0.92, rx: Math.min(3, thickness / 4),
      y: Math.min(y(value), y(0)), height: Math.abs(y(value) - y(0)),
    }));
  }
  // A missing value breaks the line.
  function line({ values }) {
    const runs = [[]];
    values.forEach((value, i) => (Number.isFinite(value) ? runs.at(-1).push([x(i), y(value)]) : runs.push([])));
    return runs.filter((run) => run.length > 0).map((run) => [
      svg('polygon', { points: [[run[0][0], y(0)], run, [run.at(-1)[0], y(0)]].join() }),
      svg('polyline', { points: [run[0], run].join() }),
    ]);
  }
  function axisLabels() {
    let free = 0;
    return labels.map((label, i) => {
      const text = label.length > longestLabel ? `${label.slice(0, longestLabel - 1)}…` : label;
      const half = text.length * characterWidth / 2;
      if (x(i) - half < free || x(i) + half > width) return null;
      free = x(i) + half + 16;
      return svg('text', { x: x(i), y: height - 7, 'text-anchor': 'middle' }, text);
    });
  }
  const marks = [
    ticks.map((tick) => [
      svg('line.rule', { x1: margin.left, x2: width - margin.right, y1: y(tick), y2: y(tick) }),
      svg('text', { x: margin.left - 8, y: y(tick) + 4, 'text-anchor': 'end' }, format(tick)),
    ]),
    axisLabels(),
    series.map((each, place) => svg(`g.series-${place}`, {}, kind === 'bar' ? bars(each, place) : line(each))),
  ];
  return { marks, x };
}

/**
 * Returns {node, update(data)}. The data are {kind: 'bar' | 'line', labels, series: [{name, values, texts}]}, and optionally
 * `positions` from 0 to 1, and the `format` and `unit` of the axis. The legend reads the point under the pointer, or the one
 * that the arrow keys reach, or else the last.
 */
export function createChart(title) {
  const legend = h('figcaption');
  const cursor = svg('line.cursor', { y1: margin.top });
  const plot = svg('svg', { role: 'img', 'aria-label': title, tabindex: 0, onpointermove, onpointerleave: () => read(null), onkeydown });
  const frame = h('div.plot', plot);
  let data, x;
  let point = null;

  function read(index) {
    if (!x) return;
    point = index === null ? null : Math.max(0, Math.min(index, data.labels.length - 1));
    const shown = point ?? data.labels.length - 1;
    cursor.setAttribute('visibility', point === null ? 'hidden' : 'visible');
    cursor.setAttribute('transform', `translate(${x(shown)})`);
    fill(legend,
      data.series.map(({ name, texts }, place) => h(`span.key.series-${place}`, name, h('b', texts[shown] ?? 'NULL'))),
      h('span.point', data.labels[shown]));
  }
  function onpointermove(event) {
    if (!x) return;
    const distance = (i) => Math.abs(x(i) - (event.clientX - plot.getBoundingClientRect().left));
    read(data.labels.reduce((nearest, _, i) => (distance(i) < distance(nearest) ? i : nearest), 0));
  }
  function onkeydown({ key }) {
    if (x && (key === 'ArrowLeft' || key === 'ArrowRight')) read((point ?? data.labels.length - 1) + (key === 'ArrowLeft' ? -1 : 1));
  }
  function update(latest = data) {
    data = latest;
    if (!data || frame.clientWidth === 0) return;
    const drawn = draw(data, frame.clientWidth, frame.clientHeight);
    x = drawn.x;
    cursor.setAttribute('y2', frame.clientHeight - margin.bottom);
    fill(plot, drawn.marks, cursor);
    read(point);
  }
  new ResizeObserver(() => update()).observe(frame);
  return { node: h('figure.chart', legend, frame), update };
}
