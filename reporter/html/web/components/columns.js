// The columns that the tables share.
import { FunctionKind } from "../model/profile.js";
import { addElement } from "./dom.js";
import { computePercent, formatValue, formatWeight, addSign } from "./format.js";
/** @import {Column} from "./grid.js" */
/** @import {Selection} from "../model/selection.js" */

/**
 * @template Row
 * @typedef {object} Metric
 * @property {string} id
 * @property {string} title
 * @property {(row: Row, side: number) => number} getWeight NaN for an empty cell.
 * @property {(row: Row, side: number) => number} [getSampleCount] For the significance test.
 * @property {(row: Row) => boolean} [isLowerBound]
 * @property {number} [barMaximum] The weight of a full percentage bar. The default is the grand total.
 * @property {boolean} [isMinor]
 * @property {boolean} [isFormula]
 */

/** The name of the CSS colour variable for a function kind. @param {number} kind */
export const getKindName = (kind) => Object.keys(FunctionKind)[Math.min(kind, FunctionKind.mark)];

/** Long names wrap instead of being truncated, so that similar names stay distinguishable.
 * @param {Selection} selection @param {HTMLElement} parent @param {number} func */
export function addName(selection, parent, func) {
  const { label, kind, module, fullName } = selection.profile.functions;
  const container = addElement(parent, "span", "", `function-name ${getKindName(kind[func])}`);
  const name = addElement(container, selection.isSearchMatch?.[func] ? "mark" : "span", "", "label");
  name.title = fullName[func].slice(0, 2000);
  for (const part of label[func].split(/(?<=::)/)) name.append(part, document.createElement("wbr"));
  if (module[func]) addElement(container, "span", module[func], "module-name");
  return container;
}

/** @template Row @param {Selection} selection @param {string} title @param {(row: Row) => number} getFunction
 * @returns {Column<Row>} */
export function createNameColumn(selection, title, getFunction) {
  const { name } = selection.profile.functions;
  return {
    id: "name",
    title,
    kind: "name",
    getSortKey: (row) => name[getFunction(row)],
    renderCell: (cell, row) => addName(selection, cell, getFunction(row)),
  };
}

/** @template Row @param {string} title Also its id. @param {string[]} texts @param {(row: Row) => number} getFunction
 * @param {string} [kind] @returns {Column<Row>} */
export function createTextColumn(title, texts, getFunction, kind = "minor") {
  const getSortKey = (/** @type {Row} */ row) => texts[getFunction(row)];
  return {
    id: title,
    title,
    kind: `text ${kind}`,
    getSortKey,
    renderCell: (cell, row) => (addElement(cell, "div", getSortKey(row)).title = getSortKey(row)),
  };
}

/** Creates a metric's value and percentage columns or, in a comparison, its New, Old and Change columns.
 * @template Row @param {Selection} selection @param {Metric<Row>} metric @returns {Column<Row>[]} */
export function createMetricColumns(selection, metric) {
  const { id, title, getWeight, getSampleCount, isMinor, isFormula } = metric;
  const { isComparison } = selection.profile;
  const isPercent = selection.showsPercent && !isFormula;
  /** @param {Row} row @param {number} side */
  const getValue = (row, side) =>
    isPercent ? computePercent(selection, getWeight(row, side), side) : getWeight(row, side);
  /** @param {number} value */
  const formatCell = (value) => {
    if (isFormula || isPercent || Number.isNaN(value)) return formatValue(value, isFormula ? "number" : "percent");
    return formatWeight(selection, value);
  };
  /** @param {string} suffix @param {string} heading @param {number} side @returns {Column<Row>} */
  const createSideColumn = (suffix, heading, side) => ({
    id: id + suffix,
    title: heading,
    kind: isMinor ? "number minor" : "number",
    getSortKey: (row) => getValue(row, side),
    renderCell: (cell, row) => {
      const value = getValue(row, side);
      cell.textContent = (metric.isLowerBound?.(row) && !Number.isNaN(value) ? "\u2265\u00a0" : "") + formatCell(value);
      cell.dataset.value = String(value);
      if (value === 0) cell.classList.add("zero");
    },
  });
  /** @type {Column<Row>} */
  const percentColumn = {
    id: `${id}:percent`,
    title: "%",
    kind: isMinor ? "number percent minor" : "number percent",
    renderCell: (cell, row) => {
      const percent = computePercent(selection, getWeight(row, 0));
      cell.textContent = formatValue(percent, "percent");
      cell.style.setProperty(
        "--percent",
        String(metric.barMaximum ? (100 * getWeight(row, 0)) / metric.barMaximum : percent),
      );
      if (percent === 0) cell.classList.add("zero");
    },
  };
  if (!isComparison)
    return isFormula || isPercent ? [createSideColumn("", title, 0)] : [createSideColumn("", title, 0), percentColumn];

  const getDifference = (/** @type {Row} */ row) => getValue(row, 0) - getValue(row, 1);
  /** @type {Column<Row>} */
  const differenceColumn = {
    id: `${id}:change`,
    title: "Change",
    kind: isMinor ? "number minor" : "number",
    getSortKey: getDifference,
    renderCell: (cell, row) => {
      cell.textContent = addSign(formatCell(Math.abs(getDifference(row))), getDifference(row));
      const isSignificant =
        getSampleCount &&
        selection.isSignificant(
          [getWeight(row, 0), getWeight(row, 1)],
          [getSampleCount(row, 0), getSampleCount(row, 1)],
        );
      cell.classList.add(isSignificant ? (getDifference(row) > 0 ? "grew" : "shrank") : "zero");
    },
  };
  return [createSideColumn(":new", `New ${title}`, 0), createSideColumn(":old", `Old ${title}`, 1), differenceColumn];
}

/**
 * Returns "new" or "gone" if only one side of a comparison has a positive total, and otherwise "".
 * @param {number[]} totals
 */
export function getSideTag([newValue, oldValue]) {
  if (oldValue === undefined || newValue > 0 === oldValue > 0) return "";
  return newValue > 0 ? "new" : "gone";
}

/** Adds the "new" or "gone" tag to a row. @param {HTMLElement} rowElement @param {number[]} totals */
export function addSideTag(rowElement, totals) {
  const tag = getSideTag(totals);
  const name = rowElement.querySelector(".label");
  if (tag && name) name.after(addElement(rowElement, "span", tag, `tag ${tag}`));
}

/** @param {Selection} selection */
export function getEmptyMessage(selection) {
  if (selection.isSearchMatch && selection.weights.some(({ grandTotal }) => grandTotal > 0))
    return "Nothing matches the search.";
  return selection.profile.data.tracks.length ? "The selection has no samples." : "There are no samples.";
}
