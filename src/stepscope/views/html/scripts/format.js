// Quantities for labels that depend on the view, such as an axis. They read as in units.py.

/** @type {[string, number][]} */
const TIME_UNITS = [["ns", 1], ["us", 1e3], ["ms", 1e6], ["s", 1e9]];
/** @type {[string, number][]} */
const BYTE_UNITS = [["B", 1], ["KiB", 2 ** 10], ["MiB", 2 ** 20], ["GiB", 2 ** 30], ["TiB", 2 ** 40]];

/** @param {number} value @param {[string, number][]} units */
function unitOf(value, units) {
  return units.findLast(([, size]) => Math.abs(value) >= size * 0.9995) ?? units[0];
}

/** @param {number} value @param {number} decimals */
export function formatNumber(value, decimals = 0) {
  return value.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

/** @param {number} value @param {[string, number][]} units */
function scaled(value, units) {
  const [unit, size] = unitOf(value, units);
  const number = Math.abs(value / size);
  const decimals = size === 1 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
  return `${formatNumber(value / size, decimals)} ${unit}`;
}

/** @param {number} nanoseconds */
export const formatNs = (nanoseconds) => scaled(nanoseconds, TIME_UNITS);

/** @param {number} size */
export const formatBytes = (size) => scaled(size, BYTE_UNITS);
