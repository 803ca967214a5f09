// Finds out what a chosen file holds, and the headers of Stream Load that read it.
import { quoteName } from './api.js';

const startBytes = 256 << 10;
const otherwise = 'The command tidemark load reads it.';

const formats = { csv: 'csv', tsv: 'csv', txt: 'csv', json: 'json', jsonl: 'json', ndjson: 'json', parquet: 'parquet', orc: 'orc', arrow: 'arrow' };

async function readStart(file, gzipped) {
  const reader = (gzipped ? file.stream().pipeThrough(new DecompressionStream('gzip')) : file.stream()).getReader();
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let text = '';
  try {
    while (text.length < startBytes) {
      const { done, value } = await reader.read();
      if (done) return text;
      text += decoder.decode(value.subarray(0, 4 * startBytes), { stream: true });
    }
    await reader.cancel();
    return text;
  } catch {
    throw new Error(`${file.name} is ${gzipped ? 'damaged, or is ' : ''}not UTF-8 text. Save it as UTF-8, or use tidemark load --encoding.`);
  }
}

/** An object on each line, an array of objects, or one object over several lines. */
function jsonLayout(text) {
  const start = text.trimStart();
  if (start.startsWith('[')) return { strip_outer_array: 'true' };
  return { read_json_by_line: String(!/^\{[ \t\r]*\n/.test(start)) };
}

/** Resolves to {format, headers}, and for text its start as `text`. */
export async function inspect(file) {
  const [, extension, gzipped] = file.name.toLowerCase().match(/\.(\w+?)(\.gz)?$/) ?? [];
  if (!Object.hasOwn(formats, extension)) {
    throw new Error(`The name ${file.name} does not end in .csv, .tsv, .json, .jsonl, .parquet, .orc or .arrow, with or without .gz.`);
  }
  const format = formats[extension];
  const headers = { format, ...(gzipped && { compress_type: 'gz' }) };
  if (format !== 'csv' && format !== 'json') return { format, headers };

  const text = await readStart(file, gzipped);
  if (text.trim() === '') throw new Error(`${file.name} is empty.`);
  if (format === 'json') return { format, text, headers: { ...headers, ...jsonLayout(text) } };
  if (/^"?sep=/i.test(text)) throw new Error(`${file.name} starts with a spreadsheet's sep= line. ${otherwise}`);
  const endsInCR = text.includes('\r') && !text.includes('\n');
  return { format, text, headers: { ...headers, enclose: '"', line_delimiter: endsInCR ? '\\r' : '\\n' } };
}

/** `targets` has a column's name for each field, or null for one to leave out. */
export function csvHeaders(separator, hasNames, targets) {
  return {
    format: hasNames ? 'csv_with_names' : 'csv',
    column_separator: separator === '\t' ? '\\t' : separator,
    columns: targets.map((name, i) => quoteName(name ?? `__left_out_${i}`)).join(','),
  };
}
