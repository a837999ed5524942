// The Hotspots view: a table of functions with their self and inclusive sums.
import { createEvaluator, getOperandMeasures } from "../model/formula.js";
import {
  addSideTag,
  createMetricColumns,
  createNameColumn,
  createTextColumn,
  getEmptyMessage,
} from "../components/columns.js";
import { addElement, addButton, getElement } from "../components/dom.js";
import { formatCount, formatValue } from "../components/format.js";
import { Grid } from "../components/grid.js";
/** @import {Column} from "../components/grid.js" */
/** @import {SortKey} from "../model/data.js" */
/** @import {Selection} from "../model/selection.js" */
/** @import {Store} from "../store.js" */

const MAX_ROWS_TO_RENDER = 100;
const SUM_KINDS = /** @type {const} */ ({ self: "functionSelf", total: "functionTotal" });

/** @param {Selection} selection @returns {Column<number>[]} */
function createSumColumns(selection) {
  const {
    weights,
    sampleCountSums,
    profile: { data, sides },
  } = selection;
  const hasTotals = !data.grouping.rowsAreGroups && data.tracks.length > 0;
  /** @type {("self" | "total")[]} */
  const ids = hasTotals ? ["self", "total"] : ["self"];
  const columns = ids.flatMap((id) =>
    createMetricColumns(selection, {
      id,
      title: id === "self" ? "Self" : "Total",
      getWeight: (/** @type {number} */ func, side) => weights[side][SUM_KINDS[id]][func],
      getSampleCount: (func, side) => sampleCountSums[side][SUM_KINDS[id]][func],
      isLowerBound: (func) => selection.isLowerBound(func, id === "total"),
      isMinor: sides.length > 1 && id === "total",
    }),
  );
  return columns.concat(
    data.table.formulas.flatMap((formula, i) =>
      ids.slice(0, data.table.isInclusive ? 2 : 1).flatMap((id) => {
        const evaluators = sides.map((side) => createEvaluator(selection, formula, SUM_KINDS[id], side));
        return createMetricColumns(selection, {
          id: `${id}-${i}`,
          title: id === "self" ? formula.title : `${formula.title}, inclusive`,
          // A formula over lower bounds is no bound itself, so the cell stays empty.
          getWeight: (/** @type {number} */ func, side) =>
            selection.isLowerBound(func, id === "total") ? NaN : evaluators[side](func),
          isFormula: true,
        });
      }),
    ),
  );
}

/** @param {Selection} selection @returns {{allColumns: Column<number>[], visibleColumns: Column<number>[]}} */
function createHotspotColumns(selection) {
  const {
    functions,
    data: { grouping, table },
  } = selection.profile;
  const getFunction = (/** @type {number} */ func) => func;
  const groups = grouping.groupTitle ? [createTextColumn(grouping.groupTitle, functions.group, getFunction, "")] : [];
  const names = [createNameColumn(selection, grouping.rowTitle, getFunction), ...groups];
  const metrics = createSumColumns(selection);
  const details = Object.entries({
    Module: functions.module,
    "Source File": functions.file,
    "Function (Full)": functions.fullName,
    "Start Address": functions.address,
    "Module Path": functions.modulePath,
    "Source File Path": functions.filePath,
  }).map(([title, texts]) => createTextColumn(title, texts, getFunction));
  const defaultDetails = grouping.hasLines && !grouping.rowsAreGroups ? details.slice(0, 2) : [];
  const isRequested = (/** @type {Column<number>} */ { id }) => table.chosen?.includes(id.replace(":percent", ""));
  const otherColumns = table.chosen ? [...metrics, ...details].filter(isRequested) : [...metrics, ...defaultDetails];
  return { allColumns: [...names, ...metrics, ...details], visibleColumns: [...names, ...otherColumns] };
}

/** Empty cells sort last in both directions. @param {number[]} rows @param {Column<number>[]} columns
 * @param {SortKey[]} order */
function sortRows(rows, columns, order) {
  // The sort is stable, so the least significant key is applied first.
  for (const { id, descends } of [...order].reverse()) {
    const getSortKey = columns.find((column) => column.id === id)?.getSortKey;
    if (!getSortKey) continue;
    /** @type {(number | string)[]} */
    const keys = new Array(rows.reduce((maximum, func) => Math.max(maximum, func), 0));
    const sign = descends ? -1 : 1;
    for (const func of rows) keys[func] = Number.isNaN(getSortKey(func)) ? sign * Infinity : getSortKey(func);
    rows.sort((a, b) => (keys[a] === keys[b] ? 0 : keys[a] < keys[b] ? -sign : sign));
  }
}

/** @param {Selection} selection */
function getHotspotRows(selection) {
  const { profile, isSearchMatch } = selection;
  const operands = profile.data.table.formulas
    .flatMap(getOperandMeasures)
    .flatMap((measure) => selection.getSums(measure, "value"));
  const rows = [];
  for (let func = 0; func < profile.functions.count; func++) {
    const hasSamples = selection.hasSamples(func) || operands.some((sums) => sums.functionTotal[func] > 0);
    if (profile.isRow(func) && hasSamples && (!isSearchMatch || isSearchMatch[func] || profile.isGroup(func)))
      rows.push(func);
  }
  return rows;
}

/**
 * Returns the hottest rows whose self sums reach `percent` of the grand total.
 * @param {Selection} selection
 * @param {number[]} rows
 * @param {number} percent
 */
function applyCumulativeThreshold(selection, rows, percent) {
  const { functionSelf, grandTotal } = selection.weights[0];
  let sum = 0;
  return rows
    .sort((a, b) => functionSelf[b] - functionSelf[a])
    .filter((func, i) => {
      const isNeeded = !i || sum < (percent / 100) * grandTotal;
      sum += functionSelf[func];
      return isNeeded;
    });
}

export class HotspotsView {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    const toolbar = addElement(getElement("view-hotspots"), "div", "", "bar");
    this.noteElement = addElement(toolbar, "span", "", "muted");
    this.isLimited = true;
    this.showAllButton = addButton(toolbar, "Show all rows", () => {
      this.isLimited = false;
      this.grid.table.focus();
      this.update();
    });
    this.renderedKey = "";
    /** @type {Grid<number>} */
    this.grid = new Grid(getElement("view-hotspots"), "hotspots", "Hotspots", {
      onSelect: (func) => store.updateState({ func, path: [] }, "select"),
      onOpen: (func) => store.updateState({ func, path: [], view: "function" }),
      onSort: (id) => {
        const isText = !/^(self|total)/.test(id);
        const descends = id === this.order[0].id ? !this.order[0].descends : !isText;
        store.updateState({ sort: (descends ? "-" : "") + id });
      },
      decorateRow: (rowElement, func) =>
        addSideTag(
          rowElement,
          store.selection.weights.map((sums) => sums.functionTotal[func]),
        ),
    });
  }

  /** @returns {SortKey[]} */
  get order() {
    const { sort } = this.store.state;
    return sort
      ? [{ id: sort.replace(/^-/, ""), descends: sort.startsWith("-") }]
      : this.store.profile.data.table.order;
  }

  renderTable() {
    const { selection, profile } = this.store;
    const { limit, threshold } = profile.data.table;
    const { allColumns, visibleColumns } = createHotspotColumns(selection);
    let rows = getHotspotRows(selection);
    const rowCount = rows.length;
    if (this.isLimited && threshold >= 0 && threshold < 100)
      rows = applyCumulativeThreshold(selection, rows, threshold);
    sortRows(rows, allColumns, this.order);
    if (this.isLimited && limit) rows = rows.slice(0, limit);
    this.grid.setColumns(visibleColumns, this.order[0].id, this.order[0].descends);
    this.grid.setRows(rows, getEmptyMessage(selection));
    this.showAllButton.hidden = rows.length === rowCount;
    const totalNote = profile.data.grouping.rowsAreGroups ? "" : " Total includes what a function calls.";
    this.noteElement.textContent =
      `${rows.length < rowCount ? `${formatValue(rows.length)} of ` : ""}${formatCount(rowCount, "row")}, in ` +
      `${selection.title}.${totalNote}${profile.isComparison ? " A coloured change is more than sampling noise." : ""}`;
  }

  update() {
    const { selection, state } = this.store;
    const key = `${selection.key} ${state.sort} ${this.isLimited}`;
    if (key !== this.renderedKey) this.renderTable();
    this.renderedKey = key;
    // Selecting a distant row would render all rows before it.
    const index = this.grid.rows.indexOf(state.func);
    this.grid.setCursor(index < this.grid.body.rows.length + MAX_ROWS_TO_RENDER ? index : -1);
  }
}
