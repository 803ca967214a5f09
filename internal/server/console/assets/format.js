// Numbers for people. A result's own values never pass through here.

/** Groups the digits of an integer, which may be a string of any length. */
export const count = (digits) => (digits == null ? '–' : BigInt(digits).toLocaleString('en-US'));

export const counted = (digits, noun) => `${count(digits)} ${noun}${String(digits) === '1' ? '' : 's'}`;

const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

export const rough = (number) => compact.format(number);

export function bytes(amount) {
  if (amount == null) return '–';
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  let size = Number(amount);
  for (; size >= 1000 && units.length > 1; units.shift()) size /= 1024;
  return `${threeDigits.format(size)} ${units[0]}`;
}

export const duration = (ms) => (ms >= 1000 ? `${threeDigits.format(ms / 1000)} s` : `${threeDigits.format(ms)} ms`);
