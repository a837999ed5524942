// Types of the JSON that html.c embeds in the page, and decoders for its compressed columns.

/** @typedef {string | number | null} Value */
/**
 * @typedef {object} Entry A metric or a section of the summary.
 * @property {string} name
 * @property {Value} [value]
 * @property {string} [unit]
 * @property {Entry[]} [children]
 * @property {string[]} [columns]
 * @property {string[]} [headings]
 * @property {Record<string, Value>[]} [rows]
 */
/** @typedef {{name: string, title: string, isTime: boolean, use: "offered" | "operand" | "state",
 *   maxSampleWeights: (number | null)[]}} Measure */
/** @typedef {{title: string, steps: [string, number][]}} Formula */
/** @typedef {{id: string, descends: boolean}} SortKey */
/** @typedef {Record<"name" | "module" | "difference" | "percent" | "share" | "note", string>} Change */
/** @typedef {{title: string | null, rows: Change[], leftOut: number}} Changes */
/** @typedef {{findings: string[], headline: string, direction: number, slowdowns: Changes, gains: Changes,
 *   remarks: string[]}} DiffSummary */
/**
 * @typedef {object} PageData Times are in nanoseconds.
 * @property {string} title
 * @property {string[]} results In a comparison, the names of the new and the old result. Otherwise one empty name.
 * @property {string[]} options The command-line options that filtered the embedded samples.
 * @property {string} showAs
 * @property {boolean} hasStacks
 * @property {string[]} remedies Advice, indexed by the reason for stack truncation.
 * @property {DiffSummary} [verdict]
 * @property {Entry[]} summary
 * @property {{side: number, isLoss: boolean, text: string}[]} notices
 * @property {number} noticesLeftOut
 * @property {{side: number, from: number, to: number}[]} lostSpans
 * @property {{rowTitle: string, frameTitle: string, groupTitle: string, frameKey: string, rowsAreGroups: boolean,
 *   hasLines: boolean, mergesRepeats: boolean}} grouping
 * @property {{formulas: Formula[], chosen: string[] | null, order: SortKey[], limit: number, threshold: number,
 *   isInclusive: boolean, isAskedFor: boolean}} table
 * @property {Measure[]} measures
 * @property {{runs: number, cells: number, period: number}[]} series For each measure, one for each result.
 * @property {{from: number, to: number, width: number, first: number, count: number}} bins
 * @property {[string, number | null, number, string, number | null][]} tracks Thread name, thread id, process index,
 *   process name and process id.
 * @property {{stackPercent: number, frames: boolean, lines: boolean, functions: number, threads: number, events:
 *   number, files: number}} leftOut
 * @property {Record<string, string>} columns
 */

/** Browsers from 2025 on have a much faster built-in. @param {string} base64 @returns {Uint8Array<ArrayBuffer>} */
function decodeBase64(base64) {
  const builtIn = Reflect.get(Uint8Array, "fromBase64");
  if (builtIn) return builtIn(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 @returns {Promise<Uint8Array>} */
async function inflateBase64(base64) {
  const bytes = decodeBase64(base64);
  const { readable, writable } = new DecompressionStream("deflate");
  const writer = writable.getWriter();
  const [inflatedBuffer] = await Promise.all([
    new Response(readable).arrayBuffer(),
    writer.write(bytes),
    writer.close(),
  ]);
  return new Uint8Array(inflatedBuffer);
}

/** Counts the unsigned LEB128 values: bit 7 is clear only in a value's last byte. @param {Uint8Array} bytes */
function countVarints(bytes) {
  let count = bytes.length;
  for (let offset = 0; offset < bytes.length; offset++) count -= bytes[offset] >> 7;
  return count;
}

export class Columns {
  /** @param {Record<string, string>} packedColumns */
  static async unpackColumns(packedColumns) {
    const pairs = Object.entries(packedColumns).map(
      async ([name, text]) => /** @type {const} */ ([name, await inflateBase64(text)]),
    );
    return new Columns(new Map(await Promise.all(pairs)));
  }

  /** @param {Map<string, Uint8Array>} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** @param {string} name @returns {string[]} Empty if the page has no such column. */
  decodeStrings(name) {
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(this.bytes.get(name)).split("\n").slice(0, -1);
  }

  /** @param {string} name @returns {Float64Array} */
  decodeNumbers(name) {
    const bytes = this.bytes.get(name) ?? new Uint8Array();
    const numbers = new Float64Array(countVarints(bytes));
    for (let offset = 0, index = 0; offset < bytes.length; index++) {
      let number = bytes[offset] & 0x7f;
      for (let scale = 0x80; bytes[offset++] & 0x80; scale *= 0x80) number += (bytes[offset] & 0x7f) * scale;
      numbers[index] = number;
    }
    return numbers;
  }

  /** Like decodeNumbers, for values below 2 ** 31, in half the memory. @param {string} name @returns {Int32Array} */
  decodeIds(name) {
    const bytes = this.bytes.get(name) ?? new Uint8Array();
    const ids = new Int32Array(countVarints(bytes));
    for (let offset = 0, index = 0; offset < bytes.length; index++) {
      let id = bytes[offset] & 0x7f;
      for (let shift = 7; bytes[offset++] & 0x80; shift += 7) id |= (bytes[offset] & 0x7f) << shift;
      ids[index] = id;
    }
    return ids;
  }
}
