// Kafka jobs, and the latest loads.
import { quoteName, quoteTable, records, statement } from '../api.js';
import { ownDatabases } from '../catalog.js';
import { fill, h } from '../dom.js';
import { count, duration } from '../format.js';
import { valueCell } from '../grid.js';
import { logID, rejectedButton } from '../rejected.js';
import { badge, button, card, dialog, empty, heading, link, list, live, notice, select } from '../widgets.js';

const loadsPauseMs = 3000;
const jobsPauseMs = 10_000;
const mostLoads = 100;

const tones = { COMMITTED: 'good', RUNNING: 'good', FAILED: 'bad', CANCELLED: 'bad', PAUSED: 'warn', PRECOMMITTED: 'warn' };
const stateBadge = (state) => badge(state.toLowerCase().replace('_', ' '), tones[state]);
const tableLink = (db, table) => (table ? link(`${db}.${table}`, 'tables', { db, table }) : db);

/** Reads the integers of a JSON object from their digits. */
const integersOf = (json) => Object.fromEntries(Array.from(json.matchAll(/"(\w+)":\s*(\d+)/g), ([, name, digits]) => [name, BigInt(digits)]));

function jobSwitch(job, changed) {
  const [title, verb] = job.state === 'PAUSED' ? ['Resume', 'RESUME'] : ['Pause', 'PAUSE'];
  return button(title, () => statement(`${verb} ROUTINE LOAD FOR ${quoteTable(job.dbname, job.name)}`)
    .then(changed, (error) => dialog(title, notice(error.message))));
}

function jobRejects(job) {
  const ids = job.errorlogurls.split(',').map(logID).filter(Boolean);
  const total = integersOf(job.statistic).errorRows;
  // The batch that paused a job did not commit, so its rows have a log but no count.
  return ids.length > 0 ? rejectedButton(total > 0 ? count(total) : 'Show', ids) : count(total);
}

async function jobsView(signal, changed) {
  const jobs = [];
  for (const database of await ownDatabases()) jobs.push(...await records(`SHOW ROUTINE LOAD FROM ${quoteName(database)}`, [], { signal }));
  if (jobs.length === 0) return empty('There are no jobs. ', h('code', 'CREATE ROUTINE LOAD'), ' starts one.');
  return list([
    { title: 'Job', cell: (job) => job.name },
    { title: 'Topic', cell: (job) => JSON.parse(job.datasourceproperties).topic },
    { title: 'Table', cell: (job) => tableLink(job.dbname, job.tablename) },
    { title: 'State', cell: (job) => stateBadge(job.state) },
    { title: 'Loaded', numeric: true, cell: (job) => count(integersOf(job.statistic).loadedRows) },
    { title: 'Rejected', numeric: true, cell: jobRejects },
    { title: 'Lag', numeric: true, cell: (job) => count(Object.values(integersOf(job.lag)).reduce((a, b) => a + b, 0n)) },
    { title: 'Message', cell: (job) => h('span.message', valueCell(job.reasonofstatechanged || job.othermsg, 'Message')) },
    { title: '', numeric: true, cell: (job) => jobSwitch(job, changed) },
  ], jobs);
}

const loadRejects = ({ rejected_rows: rows, error_log: id }) => (id ? rejectedButton(count(rows), [id]) : count(rows));

async function loadsView(signal, troubledOnly) {
  const loads = await records(`
    SELECT * FROM information_schema.loads ${troubledOnly ? "WHERE state = 'FAILED' OR rejected_rows > 0" : ''}
    ORDER BY start_time DESC LIMIT ${mostLoads}`, [], { signal });
  if (loads.length === 0) return empty('There have been none since the server started.');
  return list([
    { title: 'Started', cell: (load) => h('span.muted', load.start_time.slice(0, 19)) },
    { title: 'Table', cell: (load) => tableLink(load.db, load.table_name) },
    { title: 'Label or job', cell: (load) => h('code.label', { title: load.job_name ?? load.label }, load.job_name ?? load.label) },
    { title: 'State', cell: (load) => stateBadge(load.state) },
    { title: 'Loaded', numeric: true, cell: (load) => count(load.loaded_rows) },
    { title: 'Rejected', numeric: true, cell: loadRejects },
    { title: 'Took', numeric: true, cell: (load) => duration(Number(load.duration_ms)) },
    { title: 'Message', cell: (load) => h('span.message', valueCell(load.error_message ?? '', 'Message')) },
  ], loads);
}

export function loadsPage(_, signal) {
  const filter = select([['all', 'All'], ['troubled', 'Failed, or with rejected rows']], 'all', { 'aria-label': 'Show', onchange: restart });
  const [jobs, loads] = [h('div'), h('div')];
  let round;
  function restart() {
    round?.abort();
    round = new AbortController();
    const until = AbortSignal.any([signal, round.signal]);
    fill(jobs, live(until, jobsPauseMs, () => jobsView(until, restart)));
    fill(loads, live(until, loadsPauseMs, () => loadsView(until, filter.value === 'troubled')));
  }
  restart();
  return [heading('Loads'), card('Kafka jobs', jobs), card('Latest loads', loads, filter)];
}
