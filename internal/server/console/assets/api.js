// Speaks to the server. The password lives only in this module's memory and goes in a header that the page sets itself,
// so the browser holds nothing that a request from another site could ride on.

let authorization = '';

/** Has a `refused` event when the server no longer accepts the login. */
export const session = new EventTarget();

/** A header holds bytes, which the browser takes as one character each. */
const asBytes = (text) => Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join('');

export const quoteName = (name) => `\`${name.replaceAll('`', '``')}\``;

export const quoteTable = (database, table) => `${quoteName(database)}.${quoteName(table)}`;

function refused(reason) {
  session.dispatchEvent(new CustomEvent('refused', { detail: reason }));
  return new Error(reason);
}

async function send(path, options) {
  let response;
  try {
    response = await fetch(path, { ...options, credentials: 'omit', cache: 'no-store', headers: { Authorization: authorization } });
  } catch (error) {
    throw error.name === 'AbortError' ? error : new Error('The server does not answer.');
  }
  if (response.status === 401) throw refused(await response.text());
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** Runs statements in one session, and resolves to {results, error, database}. Aborting the signal stops them. */
export async function script(sql, { signal, ...options } = {}) {
  const response = await send('/api/script', { method: 'POST', body: JSON.stringify({ sql, ...options }), signal });
  const { code, data } = await response.json();
  if (code === 401) throw refused(data);
  if (code !== 0) throw new Error(data);
  return data;
}

/** Runs exactly one statement. The strings in `values` stand for its question marks, and are never read as SQL. */
export async function statement(sql, values = [], options = {}) {
  const { results, error } = await script(sql, { limit: 100_000, ...options, values });
  if (error) throw new Error(error);
  return results[0];
}

/** Like `statement`, with each row as an object whose keys are the columns' names in lower case. */
export async function records(sql, values, options) {
  const { columns, rows } = await statement(sql, values, options);
  return rows.map((row) => Object.fromEntries(row.map((value, i) => [columns[i].name.toLowerCase(), value])));
}

export async function logIn(user, password) {
  authorization = `Basic ${btoa(asBytes(`${user}:${password}`))}`;
  await statement('SELECT 1');
}

export const errorLog = async (id) => (await send(`/api/_load_error_log?file=${encodeURIComponent(id)}`)).text();

/** Resolves to a Map from each series, such as `jobs{state="RUNNING"}`, to its value. */
export async function metrics(signal) {
  const page = await (await send('/metrics', { signal })).text();
  return new Map(Array.from(page.matchAll(/^(?:tidemark_)?([^#\n].*) (\S+)$/gm), ([, name, value]) => [name, Number(value)]));
}

/** Sends a file by Stream Load, and resolves to the reply. Unlike fetch, XMLHttpRequest tells of its progress. */
export function streamLoad(database, table, headers, file, { signal, onProgress }) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open('PUT', `/api/${encodeURIComponent(database)}/${encodeURIComponent(table)}/_stream_load`);
    request.setRequestHeader('Authorization', authorization);
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, asBytes(value));
    request.responseType = 'json';
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => (request.response ? resolve(request.response) : reject(new Error('No reply came.')));
    signal.addEventListener('abort', () => request.abort());
    request.send(file);
  });
}
