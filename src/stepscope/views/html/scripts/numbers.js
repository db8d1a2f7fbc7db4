// Arithmetic that the charts share.

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/**
 * The first index from `low` to before `high` whose value is above `limit`; else `high`.
 * @param {Float64Array} sorted @param {number} limit
 */
export function firstAbove(sorted, limit, low = 0, high = sorted.length) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] > limit) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * Running totals, so that the sum from `a` to before `b` is `sums[b] - sums[a]`.
 * @param {number} length @param {(index: number) => number} valueAt
 */
export function runningSums(length, valueAt) {
  const sums = new Float64Array(length + 1);
  for (let index = 0; index < length; index++) sums[index + 1] = sums[index] + valueAt(index);
  return sums;
}
