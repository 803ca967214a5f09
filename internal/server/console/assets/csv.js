// Writes results as CSV, and reads the start of a file that is to be uploaded.

// A spreadsheet takes a cell that starts with one of these signs for a formula. One that splits at semicolons or tabs
// ignores our quotes, so for it a cell also starts after those, and after a line break.
const formulaStart = /(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g;

const textField = (text) => `"${text.replace(formulaStart, "$1'").replaceAll('"', '""')}"`;

function field(value, column) {
  if (value === null) return '';
  return column.numeric && /^-?\d/.test(value) ? value : textField(value);
}

/** The byte order mark tells a spreadsheet that the text is UTF-8. */
export function toCSV({ columns, rows }) {
  const lines = [columns.map(({ name }) => textField(name)), ...rows.map((row) => row.map((value, i) => field(value, columns[i])))];
  return `\uFEFF${lines.map((line) => `${line.join(',')}\r\n`).join('')}`;
}

export function download(result) {
  const anchor = document.createElement('a');
  anchor.href = URL.createObjectURL(new Blob([toCSV(result)], { type: 'text/csv' }));
  anchor.download = result.truncated ? `result-first-${result.rows.length}-rows.csv` : 'result.csv';
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}

/** Returns the first rows of a text, without empty lines. The separator is one of `separators`. */
export function firstRows(text, separator, most) {
  const fields = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))([${separator}]|\\r\\n?|\\n|$)`, 'gy');
  const rows = [];
  let row = [];
  for (const [, quoted, plain, end] of text.matchAll(fields)) {
    row.push(plain ?? quoted.replaceAll('""', '"'));
    if (end === separator) continue;
    if (row.length > 1 || row[0] !== '') rows.push(row);
    if (rows.length === most) break;
    row = [];
  }
  return rows;
}

export const separators = [[',', 'Comma'], [';', 'Semicolon'], ['\t', 'Tab'], ['|', 'Bar']];

/** Picks the one that cuts the first line into the most fields. */
export function guessSeparator(text) {
  const width = (separator) => firstRows(text, separator, 1)[0]?.length ?? 0;
  return separators.map(([separator]) => separator).reduce((best, next) => (width(next) > width(best) ? next : best));
}
