// Drawing an allocator's bytes in use, stacked by op.

import { BOLD_FONT, FONT } from "./canvas.js";
import { byteTicks, formatBytes, roundStep } from "./format.js";
import { colour } from "./theme.js";

/** @typedef {import("./canvas.js").Pen} Pen */
/** @typedef {{ title: string, tone: string, tops: Float64Array }} Layer `tops` includes the layers beneath. */
/** @typedef {{ layers: Layer[], moments: import("./unpacking.js").Table, peak: number, limit: number | null }} Usage */

export const LEFT = 62;
const TOP = 22;
const BOTTOM = 22;
const STEP_LABEL_PIXELS = 70;

/** @param {Pen} pen @param {number} width @param {number} height @param {Usage} usage @param {number} chosen */
export function paintUsage(pen, width, height, { layers, moments, peak, limit }, chosen) {
  const highest = Math.max(...(layers.at(-1)?.tops ?? []), 1);
  // A distant limit would flatten the chart.
  const shownLimit = limit && limit <= 2 * highest ? limit : 0;
  const top = Math.max(highest, shownLimit);
  const x = (/** @type {number} */ moment) => LEFT + (moment / moments.length) * (width - LEFT);
  const y = (/** @type {number} */ bytes) => height - BOTTOM - (bytes / top) * (height - BOTTOM - TOP);

  pen.textAlign = "right";
  for (const [bytes, label] of byteTicks(top, 5)) {
    pen.fillStyle = colour("--rule");
    pen.fillRect(LEFT, Math.round(y(bytes)), width, 1);
    pen.fillStyle = colour("--muted");
    pen.fillText(label, LEFT - 8, y(bytes));
  }
  for (const { tone, tops } of layers.toReversed()) {
    pen.beginPath();
    pen.moveTo(x(0), y(0));
    tops.forEach((bytes, moment) => {
      pen.lineTo(x(moment), y(bytes));
      pen.lineTo(x(moment + 1), y(bytes));
    });
    pen.lineTo(width, y(0));
    pen.fillStyle = colour(tone);
    pen.fill();
  }
  pen.textAlign = "left";
  if (shownLimit) {
    pen.fillStyle = colour("--error");
    for (let left = LEFT; left < width; left += 7) pen.fillRect(left, Math.round(y(shownLimit)), 4, 1);
    pen.fillText("Limit", LEFT + 2, y(shownLimit) + 9);
  }
  paintSteps(pen, moments.columns.step, x, y(0));

  const at = x(chosen + 0.5);
  const bytes = moments.columns.bytes[chosen];
  const label = `${chosen === peak ? "Peak, " : ""}${formatBytes(bytes)}`;
  pen.fillStyle = colour("--ink");
  pen.fillRect(at - 0.5, TOP - 6, 1, y(0) - TOP + 6);
  pen.beginPath();
  pen.arc(at, y(bytes), 3.5, 0, 2 * Math.PI);
  pen.fill();
  pen.font = BOLD_FONT;
  const room = pen.measureText(label).width;
  pen.fillText(label, Math.min(at - room / 2, width - room), 7);
  pen.font = FONT;
}

/** @param {Pen} pen @param {Float64Array} steps @param {(moment: number) => number} x @param {number} base */
function paintSteps(pen, steps, x, base) {
  const room = x(steps.length) - x(steps.findIndex((step) => step >= 0));
  const stride = roundStep((steps[steps.length - 1] * STEP_LABEL_PIXELS) / room || 1);
  let free = 0;
  pen.fillStyle = colour("--muted");
  steps.forEach((step, moment) => {
    const round = Math.floor(step / stride);
    const label = `Step ${round * stride}`;
    if (isNaN(step) || round === Math.floor(steps[moment - 1] / stride) || x(moment) < free) return;
    const end = x(moment) + 4 + pen.measureText(label).width;
    if (end > x(steps.length)) return;
    pen.fillRect(Math.round(x(moment)), base, 1, 6);
    pen.fillText(label, x(moment) + 4, base + 13);
    free = end + 14;
  });
}
