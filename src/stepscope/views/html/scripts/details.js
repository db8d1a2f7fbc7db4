// What is known of one slice, in words.

import { button, make } from "./dom.js";
import { formatBytes, formatNs, formatNumber } from "./format.js";

/** @typedef {import("./timeline.js").Timeline} Timeline */

const MOST_NEIGHBOURS = 24;

/** @param {Timeline} timeline @param {number} slice */
export function summaryOf({ slices, kinds }, slice) {
  const { duration_ns, busy_ns, count } = slices.columns;
  if (slices.isBlock(slice)) {
    return `${formatNumber(count[slice])} merged ops\nbusy for ${formatNs(busy_ns[slice])} of ${formatNs(duration_ns[slice])}`;
  }
  const type = slices.table.text("op_type", slice) || kinds[slices.table.text("kind", slice)];
  return `${slices.name(slice)}\n${type} · ${formatNs(duration_ns[slice])}`;
}

/** @param {Timeline} timeline @param {number} slice */
export function detailsOf(timeline, slice) {
  const { slices, view, kinds } = timeline;
  const { start_ns, duration_ns, self_ns, busy_ns, slack_ns, critical, step, bytes, count } = slices.columns;
  const text = (/** @type {string} */ column) => slices.table.text(column, slice);
  const known = (/** @type {number} */ value, /** @type {(value: number) => string} */ format) => (isNaN(value) ? "" : format(value));
  const track = view.trackOf(slices.lines[slice]);
  const isBlock = slices.isBlock(slice);
  /** @type {[string, string][]} */
  const facts = [
    isBlock ? ["Longest of them", slices.name(slice)] : ["Type", text("op_type")],
    ["Kind", isBlock ? "" : kinds[text("kind")]],
    ["Takes", formatNs(duration_ns[slice])],
    ["Busy", isBlock ? formatNs(busy_ns[slice]) : ""],
    ["Of that, itself", self_ns[slice] < duration_ns[slice] ? formatNs(self_ns[slice]) : ""],
    ["Slack", critical[slice] ? "None: on the critical path" : known(slack_ns[slice], formatNs)],
    ["Starts", formatNs(start_ns[slice])],
    ["Step", known(step[slice], String)],
    ["Size", known(bytes[slice], formatBytes)],
    ["Runs on", track ? `${track.device}, ${track.title}` : ""],
    ["Shapes", text("shapes")],
    ["Kernel", text("kernel")],
  ];
  const entries = facts.filter(([, value]) => value).map(([title, value]) => entry("", title, [value]));
  const lists = { Inputs: inputsOf(timeline, slice), "Needed by": timeline.consumers.map((link) => linkTo(timeline, link)) };
  for (const [title, items] of Object.entries(lists)) {
    const more = items.length > MOST_NEIGHBOURS ? [`and ${formatNumber(items.length - MOST_NEIGHBOURS)} more`] : [];
    if (items.length) entries.push(entry("wide", title, [...items.slice(0, MOST_NEIGHBOURS), ...more]));
  }
  const title = isBlock ? `${formatNumber(count[slice])} merged ops` : slices.name(slice);
  return [make("h4", "", title), make("dl", "", ...entries)];
}

/** @param {string} className @param {string} title @param {(Node | string)[]} values */
const entry = (className, title, values) => make("div", className, make("dt", "", title), make("dd", "", ...values));

/** @param {Timeline} timeline @param {import("./timeline.js").Link} link */
function linkTo(timeline, { slice, inferred }) {
  const kind = timeline.slices.table.text("kind", slice);
  const notes = [kind === "launch" && "launch", inferred && "inferred"].filter(Boolean).join(", ");
  return button(timeline.slices.name(slice) + (notes && ` (${notes})`), () => {
    timeline.choose(slice);
    timeline.view.scroller.focus({ preventScroll: true });
  });
}

/** The executions that it waited for, then the graph's other inputs by name. @param {Timeline} timeline @param {number} slice */
function inputsOf(timeline, slice) {
  const { inputs, slices, producers } = timeline;
  const code = slices.isBlock(slice) ? -1 : (inputs.texts.consumer ?? []).indexOf(slices.name(slice));
  /** @type {Set<string>} */
  const names = new Set();
  inputs.columns.consumer.forEach((consumer, row) => consumer === code && names.add(inputs.text("producer", row)));
  for (const link of producers) names.delete(slices.name(link.slice));
  return [...producers.map((link) => linkTo(timeline, link)), ...[...names].map((name) => make("span", "", name))];
}
