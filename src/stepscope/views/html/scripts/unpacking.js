// Reads the tables that packing.py writes.

import { one } from "./dom.js";

/** @typedef {{ base: number, planes: string, texts?: string }} PackedColumn */
/** @typedef {{ length: number, columns: Record<string, PackedColumn> }} PackedTable */

/** Every column is numbers, with NaN for null. Those of a column of text index its `texts`. */
export class Table {
  /** @type {Record<string, Float64Array>} */
  columns = {};
  /** @type {Record<string, string[]>} */
  texts = {};

  /** @param {number} length */
  constructor(length) {
    this.length = length;
  }

  /** @param {string} column @param {number} row @returns {string} */
  text(column, row) {
    return this.texts[column]?.[this.columns[column][row]] ?? "";
  }
}

/**
 * The data embedded in a chart.
 * @param {HTMLElement} chart
 * @returns {Promise<{ settings: any, tables: Record<string, Table> }>}
 */
export async function dataOf(chart) {
  const { tables, ...settings } = JSON.parse(one(chart, "script", HTMLScriptElement).text);
  const unpacked = Object.keys(tables).map(async (name) => [name, await unpack(tables[name])]);
  return { settings, tables: Object.fromEntries(await Promise.all(unpacked)) };
}

/** @param {PackedTable} packed */
async function unpack({ length, columns }) {
  const table = new Table(length);
  const reading = Object.entries(columns).map(async ([name, { base, planes, texts }]) => {
    table.columns[name] = numbers(new Uint8Array(await inflated(planes).arrayBuffer()), length, base);
    if (texts) table.texts[name] = await inflated(texts).json();
  });
  await Promise.all(reading);
  return table;
}

/** @param {Uint8Array} planes @param {number} length @param {number} base */
function numbers(planes, length, base) {
  const values = new Float64Array(length);
  for (let offset = 0, weight = 1; offset < planes.length; offset += length, weight *= 256) {
    for (let row = 0; row < length; row++) values[row] += planes[offset + row] * weight;
  }
  for (let row = 0; row < length; row++) values[row] = values[row] ? values[row] + base : NaN;
  return values;
}

/** @param {string} base64 */
function inflated(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate")));
}
