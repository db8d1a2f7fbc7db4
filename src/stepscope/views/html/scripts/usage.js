// An allocator's chart, and the table of what was live at the chosen moment.

import { follow, state, statedIndex } from "./address.js";
import { keepPainted, onDrag } from "./canvas.js";
import { make, one } from "./dom.js";
import { formatBytes, formatNs, formatNumber, formatShare } from "./format.js";
import { clamp, firstAbove } from "./numbers.js";
import { setUpTable } from "./tables.js";
import { showTip } from "./tips.js";
import { dataOf } from "./unpacking.js";
import { LEFT, paintUsage } from "./usage_painting.js";

/** @typedef {import("./unpacking.js").Table} Table */
/** @typedef {import("./usage_painting.js").Layer} Layer */

const OTHER = "Other ops";
const SMALLER = "All smaller ops";
const UNRECORDED = "Not in the recording";

/** @param {HTMLElement} root */
export async function setUpUsage(root) {
  const { settings, tables } = await dataOf(root);
  const { moments, live } = tables;
  const layers = layersOf(moments, tables.layers);
  const canvas = one(root, "canvas", HTMLCanvasElement);
  const toPeak = one(root, ".to-peak", HTMLButtonElement);
  const replaceRows = setUpTable(one(root, ".table", HTMLElement));
  const usage = { layers, moments, peak: settings.peak, limit: settings.limit };
  let chosen = usage.peak;
  const repaint = keepPainted(canvas, (pen, width, height) => paintUsage(pen, width, height, usage, chosen));

  function restore() {
    chosen = statedIndex(settings.name, moments.length) ?? usage.peak;
    const title = chosen === usage.peak ? "Live at the peak" : "Live at this moment";
    one(root, "output", HTMLElement).replaceChildren(make("b", "", title), ` ${described(moments, chosen)}`);
    Object.assign(canvas, { ariaValueMax: moments.length - 1, ariaValueNow: chosen, ariaValueText: described(moments, chosen) });
    toPeak.disabled = chosen === usage.peak;
    replaceRows(liveRows(live, moments, chosen));
    repaint();
  }

  /** @param {number} moment */
  function choose(moment) {
    moment = clamp(moment, 0, moments.length - 1);
    state({ [settings.name]: moment === usage.peak ? null : moment }, root);
    restore();
  }

  /** @param {number} x */
  const momentAt = (x) => clamp(Math.floor(((x - LEFT) / (canvas.clientWidth - LEFT)) * moments.length), 0, moments.length - 1);

  one(root, ".legend", HTMLElement).append(...legendOf(layers));
  toPeak.addEventListener("click", () => choose(usage.peak));
  onDrag(canvas, ({ offsetX }) => ({ click: () => choose(momentAt(offsetX)), move: (dx) => choose(momentAt(offsetX + dx)) }));
  canvas.addEventListener("pointermove", (event) => showTip(event, described(moments, momentAt(event.offsetX))));
  canvas.addEventListener("keydown", (event) => {
    const stride = event.shiftKey ? 20 : 1;
    const wanted = { ArrowLeft: chosen - stride, ArrowRight: chosen + stride, Home: 0, End: Infinity, p: usage.peak }[event.key];
    if (wanted === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    choose(wanted);
  });
  follow(restore);
}

/** From the bottom up, without those that add nothing. @param {Table} moments @param {Table} ops @returns {Layer[]} */
function layersOf(moments, ops) {
  const { held, bytes } = moments.columns;
  const unrecorded = bytes.map((total, moment) => Math.max(total - held[moment], 0));
  let tops = unrecorded;
  const layers = Array.from({ length: ops.length }, (_, rank) => {
    tops = tops.map((beneath, moment) => beneath + moments.columns[`layer${rank}`][moment]);
    return { title: ops.text("op", rank), tone: `series${rank}`, tops };
  });
  return [
    { title: UNRECORDED, tone: "unrecorded", tops: unrecorded },
    ...layers,
    { title: OTHER, tone: "call", tops: unrecorded.map((beneath, moment) => beneath + held[moment]) },
  ].filter((layer, index, all) => layer.tops.some((top, moment) => top > (all[index - 1]?.tops[moment] ?? 0)));
}

/** Long names lose their outer scopes, as far as they stay distinct. @param {Layer[]} layers */
function legendOf(layers) {
  return layers.map(({ title, tone }) => {
    const parts = title.split("/");
    let kept = 3;
    const isShared = () => layers.filter((layer) => layer.title.endsWith(parts.slice(-kept).join("/"))).length > 1;
    while (kept < parts.length && isShared()) kept++;
    const entry = make("li", "", make("i", tone), parts.length > kept + 1 ? ["…", ...parts.slice(-kept)].join("/") : title);
    entry.dataset.tip = title;
    return entry;
  });
}

/** @param {Table} moments @param {number} moment */
function described({ columns: { bytes, step, elapsed_ns, event } }, moment) {
  const parts = [
    formatBytes(bytes[moment]) + (isNaN(step[moment]) ? "" : ` in step ${step[moment]}`),
    elapsed_ns[moment] > 0 ? `after ${formatNs(elapsed_ns[moment])}` : "",
    `at event ${formatNumber(event[moment] + 1)}`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** @param {Table} live @param {Table} moments @param {number} moment */
function liveRows(live, moments, moment) {
  const held = moments.columns.held[moment];
  const total = Math.max(moments.columns.bytes[moment], held);

  /** @param {string} tone @param {string} name @param {string} tensor @param {number} count @param {number} size */
  function row(tone, name, tensor, count, size) {
    const swatch = make("i", `swatch ${tone}`);
    const meter = make("span", "meter");
    meter.style.setProperty("--share", `${(100 * size) / total}%`);
    const numbers = [
      make("td", "number minor", isNaN(count) ? "" : formatNumber(count)),
      make("td", "number", formatBytes(size)),
      make("td", "share", formatShare(size / (total || 1)), meter),
    ];
    numbers.forEach((cell, index) => (cell.dataset.value = String(index ? size : count)));
    return make("tr", "", make("td", "name", swatch, name), make("td", "word minor", tensor), ...numbers);
  }

  const { count, bytes, layer } = live.columns;
  const rows = [];
  let others = held;
  for (let index = firstAbove(live.columns.moment, moment - 1); live.columns.moment[index] === moment; index++) {
    const tone = isNaN(layer[index]) ? "call" : `series${layer[index]}`;
    rows.push(row(tone, live.text("op", index), live.text("tensor", index), count[index], bytes[index]));
    others -= bytes[index];
  }
  if (others > 0) rows.push(row("call", SMALLER, "", NaN, others));
  if (total > held) rows.unshift(row("unrecorded", UNRECORDED, "", NaN, total - held));
  return rows;
}
