// A text area that lies, transparent, over a coloured copy of its text. So selection, undo and input methods are the browser's.
import { fill, h } from './dom.js';

const longestColoured = 50_000;

const keywords = new Set(`add admin advise aggregate all alter analyze and as asc begin between buckets by case cast commit create
  cross database default delete desc distinct distributed drop duplicate else end except exists explain false for from full grant
  group hash having if in inner insert intersect interval into is join key left like limit merge not null offset on or order outer
  over partition primary properties recursive replace right rollback select set show table tables then true truncate union unique
  update use using values view when where window with`.split(/\s+/));

const tokens = new RegExp([
  /(?<comment>(?:--(?!\d)|#).*|\/\*[^]*?(?:\*\/|$))/,
  /(?<string>'(?:[^'\\]|\\[^])*'?|"(?:[^"\\]|\\[^])*"?)/,
  /(?<digits>\d[\d.]*)/,
  /(?<word>\w+)/,
  /`[^`]*`?|\s+|[^]/,
].map((part) => part.source).join('|'), 'g');

/** Returns the nodes of SQL in colours. */
export function coloured(sql) {
  if (sql.length > longestColoured) return [sql];
  return Array.from(sql.matchAll(tokens), ({ 0: text, groups }) => {
    const kind = keywords.has(groups.word?.toLowerCase()) ? 'keyword' : ['comment', 'string', 'digits'].find((name) => groups[name]);
    return kind ? h(`span.sql-${kind}`, text) : text;
  });
}

export function createEditor(text, onChange) {
  const copy = h('pre', { 'aria-hidden': 'true' });
  const area = h('textarea', {
    'aria-label': 'SQL', 'data-first': true, spellcheck: 'false', autocapitalize: 'off', wrap: 'off', placeholder: 'SELECT …',
    oninput: changed, onscroll: follow,
  });
  function follow() {
    copy.style.translate = `${-area.scrollLeft}px ${-area.scrollTop}px`;
  }
  function changed() {
    fill(copy, coloured(area.value));
    follow();
    onChange(area.value);
  }
  area.value = text;
  changed();
  return {
    node: h('div.editor', copy, area),
    /** The selection, or else all. */
    chosenText: () => area.value.slice(area.selectionStart, area.selectionEnd).trim() || area.value.trim(),
    insert(more) {
      area.setRangeText(more, area.selectionStart, area.selectionEnd, 'end');
      area.focus();
      changed();
    },
    /** Adds a statement at the end and selects it, so that it alone would run. */
    offer(statement) {
      const before = area.value.trimEnd();
      area.value = before === '' ? statement : `${before.replace(/;?$/, ';')}\n\n${statement}`;
      area.setSelectionRange(area.value.length - statement.length, area.value.length);
      area.focus();
      area.scrollTop = area.scrollHeight;
      changed();
    },
  };
}
