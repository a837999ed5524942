// Number formatting.
/** @import {Value} from "../model/data.js" */
/** @import {Selection} from "../model/selection.js" */

const INTEGER_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const DECIMAL_FORMAT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 });

/** @param {Value | undefined} value @param {string} [unit] A unit name from the summary. @returns {string} */
export function formatValue(value, unit) {
  if (typeof value !== "number") return value ?? "[Unknown]";
  if (Number.isNaN(value)) return "";
  // Round to integer nanoseconds first, so that ties round up, as in report.
  if (unit === "seconds") return `${(Math.round(Math.round(value * 1e9) / 1e6) / 1e3).toFixed(3)}\u00a0s`;
  if (unit === "percent") return `${value.toFixed(1)}%`;
  if (unit === "ratio") return value.toFixed(2);
  if (unit === "bytes") return value < 1e6 ? `${(value / 1e3).toFixed(1)} kB` : `${(value / 1e6).toFixed(1)} MB`;
  if (unit === "hertz") return `${(value / 1e9).toFixed(2)} GHz`;
  return (unit === "number" ? DECIMAL_FORMAT : INTEGER_FORMAT).format(value);
}

/** @param {number} count @param {string} noun */
export const formatCount = (count, noun) => `${formatValue(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text @param {number} change */
export const addSign = (text, change) => (/[1-9]/.test(text) ? `${change > 0 ? "+" : "\u2212"}${text}` : text);

/** @param {Selection} selection @param {number} weight */
export const formatWeight = (selection, weight) =>
  selection.isTime ? formatValue(weight / 1e9, "seconds") : formatValue(weight);

/** @param {Selection} selection @param {number} weight @param {number} [side] */
export const computePercent = (selection, weight, side = 0) =>
  (100 * weight) / (selection.weights[side].grandTotal || 1);

/** @param {Selection} selection @param {number} weight @param {number} [side] */
export const formatPercent = (selection, weight, side) =>
  formatValue(computePercent(selection, weight, side), "percent");

/** Formats a weight with its percentage or, in a comparison, the new and the old weight. @param {Selection} selection
 * @param {number[]} weights */
export function formatSides(selection, weights) {
  const [newText, oldText] = weights.map((weight) => formatWeight(selection, weight));
  return oldText ? `${newText} new, ${oldText} old` : `${newText} (${formatPercent(selection, weights[0])})`;
}

/** Omits falsy items. @param {(string | number | false | null | undefined)[]} items */
export const joinWithDots = (items) => items.filter(Boolean).join(" \u00b7 ");
