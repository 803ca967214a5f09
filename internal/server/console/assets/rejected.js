// The rows that a load rejected.
import { errorLog } from './api.js';
import { h } from './dom.js';
import { button, dialog, later, list } from './widgets.js';

/** The id is all that is taken from a log's address, so the login never goes to another host. */
export const logID = (url) => url.match(/[?&]file=(\w+)/)?.[1];

function parse(line) {
  const [, reason = line, source = ''] = line.match(/^Reason: (.*?)\. src line \[(.*)\]; $/s) ?? [];
  return { reason, source };
}

export const rejectedRows = (ids) => later(async () => {
  const lines = (await Promise.all(ids.map(errorLog))).join('').split('\n').filter(Boolean);
  return h('div.rejected', list([
    { title: 'Reason', cell: (row) => row.reason },
    { title: 'Row', cell: (row) => h('code', row.source) },
  ], lines.map(parse)));
});

export const rejectedButton = (text, ids) =>
  button(text, () => dialog('Rejected rows', rejectedRows(ids)), { class: 'rejects', title: 'Show the rejected rows' });
