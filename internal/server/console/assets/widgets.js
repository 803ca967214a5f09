// The small parts that pages share.
import { fill, h } from './dom.js';

/** The address of a page, with its parameters. */
export function address(page, parameters = {}) {
  const query = new URLSearchParams(parameters).toString();
  return `#/${page}${query && '?'}${query}`;
}

export const link = (text, page, parameters) => h('a', { href: address(page, parameters) }, text);

export const button = (text, onclick, properties = {}) => h('button', { type: 'button', onclick, ...properties }, text);

/** A tone is good, bad, warn, accent, violet or plain. */
export const badge = (text, tone = 'plain') => h(`span.badge.${tone}`, text);

export const notice = (text, tone = 'bad') => h(`p.notice.${tone}`, { role: tone === 'bad' ? 'alert' : 'status' }, text);

export const empty = (...text) => h('p.empty', text);

export const field = (label, control) => h('label.field', h('span', label), control);

export const heading = (title, ...tools) => h('header.heading', h('h1', title), h('div.tools', tools));

export const card = (title, body, ...tools) =>
  h('section.card', { 'aria-label': title }, h('header', h('h2', title), h('div.tools', tools)), body);

/** Each entry is [label, value]. */
export const figures = (entries) =>
  h('dl.figures', entries.map(([label, value]) => h('div', h('dt', label), h('dd', value))));

/** A bar that is filled to a share from 0 to 1. */
export const bar = (share) => h('span.bar', { '--share': share || 0, 'aria-hidden': 'true' });

/** Each choice is a text, or [value, text]. */
export function setChoices(control, choices, chosen) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return fill(control, pairs.map(([value, text]) => h('option', { value, selected: value === chosen }, text)));
}

export const select = (choices, chosen, properties = {}) => setChoices(h('select', properties), choices, chosen);

/** A table of records. Each column is {title, cell(record), numeric}. */
export function list(columns, records) {
  const side = (column) => ({ class: column.numeric && 'number' });
  return h('div.scroller', h('table',
    h('thead', h('tr', columns.map((column) => h('th', side(column), column.title)))),
    h('tbody', records.map((record) => h('tr', columns.map((column) => h('td', side(column), column.cell(record))))))));
}

/** Buttons of which one is pressed, each of which shows its view in a panel. A view is [title, make()]. */
export function tabs(views, panel, first = 0) {
  const buttons = views.map(([title], index) => button(title, () => show(index)));
  function show(index) {
    buttons.forEach((each, i) => each.setAttribute('aria-pressed', i === index));
    fill(panel, views[index][1]());
  }
  show(first);
  return h('div.tabs', { role: 'group' }, buttons);
}

export function dialog(title, body) {
  const box = h('dialog', { 'aria-label': title, onclose: () => box.remove() },
    h('header', h('h2', title), button('Close', () => box.close())), body);
  document.body.append(box);
  box.showModal();
}

/** Fills a node with what `make` resolves to, or with its error. */
export async function render(node, make) {
  try {
    fill(node, await make());
  } catch (error) {
    if (error.name !== 'AbortError') fill(node, notice(error.message));
  }
}

/** A node that fills when `make` resolves. */
export function later(make) {
  const node = h('div', empty('Loading…'));
  render(node, make);
  return node;
}

/** Calls `work` now, and again after each pause while the page is in view, until the signal aborts. */
export async function repeat(signal, pauseMs, work) {
  for (let first = true; !signal.aborted; first = false) {
    if (first || !document.hidden) await work();
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}

/** Like `later`, and kept current, except while the user has the focus or a selection in it. */
export function live(signal, pauseMs, make) {
  const node = h('div', empty('Loading…'));
  const inUse = () => node.querySelector(':focus-visible') || (!getSelection().isCollapsed && node.contains(getSelection().anchorNode));
  repeat(signal, pauseMs, () => inUse() || render(node, make));
  return node;
}
