// What the pages ask about databases and tables.
import { quoteTable, records } from './api.js';
import { badge } from './widgets.js';

const systemDatabases = ['information_schema', 'mysql'];

/** The user's databases come before the system's. */
export async function databases() {
  const names = (await records('SHOW DATABASES')).map((row) => row.database);
  return names.sort((a, b) => systemDatabases.includes(a) - systemDatabases.includes(b));
}

export const ownDatabases = async () => (await databases()).filter((name) => !systemDatabases.includes(name));

const tablesSQL = `
  SELECT t.table_schema AS db, t.table_name AS name, t.table_rows, t.data_length, t.update_time, t.table_comment,
    o.table_model AS model, o.table_model_key AS model_key, o.buckets_num, o.partition_num
  FROM information_schema.tables t LEFT JOIN information_schema.table_options o USING (table_schema, table_name)`;

/** A view has no model. */
export const tables = () => records(`${tablesSQL} WHERE t.table_schema NOT IN (?, ?) ORDER BY 1, 2`, systemDatabases);

export async function table(database, name) {
  const [found] = await records(`${tablesSQL} WHERE t.table_schema = ? AND t.table_name = ?`, [database, name]);
  if (!found) throw new Error(`There is no table ${database}.${name} that this account may see.`);
  return found;
}

// MySQL's widths of integers are left out, but for TINYINT(1), which is a BOOLEAN.
const columnsSQL = `
  SELECT table_name, column_name AS name, column_key, is_nullable, column_default, column_comment,
    regexp_replace(upper(column_type), 'INT[(]([2-9]|[0-9][0-9])[)]', 'INT') AS type
  FROM information_schema.columns WHERE table_schema = ?`;

export const columnsOfDatabase = (database) => records(`${columnsSQL} ORDER BY table_name, ordinal_position`, [database]);

export const columns = (database, name) => records(`${columnsSQL} AND table_name = ? ORDER BY ordinal_position`, [database, name]);

export const advice = ({ db, name }, signal) => records(`ADMIN ADVISE TABLE ${quoteTable(db, name)}`, [], { signal });

const models = { UNI: ['Unique', 'accent'], AGG: ['Aggregate', 'violet'], DUP: ['Duplicate', 'plain'] };

export const modelBadge = (model) => badge(...(models[model] ?? ['View', 'plain']));
