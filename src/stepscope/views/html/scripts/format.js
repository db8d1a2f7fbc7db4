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

/** @param {number} fraction */
export function formatShare(fraction) {
  return `${formatNumber(100 * fraction, fraction >= 0.0995 || !fraction ? 0 : 1)}%`;
}

/**
 * Round times in a range, about `count` of them, with just enough digits to tell them apart.
 * @param {number} from @param {number} to @param {number} count
 * @returns {[number, string][]}
 */
export function timeTicks(from, to, count) {
  const step = roundStep((to - from) / count);
  const [unit, size] = unitOf(Math.min(to, step * 1000), TIME_UNITS);
  const decimals = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  return multiples(step, from, to).map((time) => [time, time ? `${formatNumber(time / size, decimals)} ${unit}` : "0"]);
}

/** @param {number} top @param {number} count @returns {[number, string][]} */
export function byteTicks(top, count) {
  const [unit, size] = unitOf(top / count, BYTE_UNITS);
  const step = roundStep(top / count / size) * size;
  return multiples(step, 0, top).map((value) => [value, value ? `${formatNumber(value / size)} ${unit}` : "0"]);
}

/** The next whole number of the series 1, 2, 5, 10. @param {number} rough */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  return power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
}

/** @param {number} step @param {number} from @param {number} to */
function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}
