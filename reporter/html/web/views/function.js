// The Function view: one function's callers, callees and source lines.
import { sumCalls } from "../model/breakdown.js";
import { PruneFlag, ROOT } from "../model/profile.js";
import { addName, addSideTag, createMetricColumns, getEmptyMessage } from "../components/columns.js";
import { addElement, getElement } from "../components/dom.js";
import { Grid } from "../components/grid.js";
import { LinesTable } from "./lines.js";
/** @import {RowSums} from "../model/breakdown.js" */
/** @import {Selection} from "../model/selection.js" */
/** @import {Store} from "../store.js" */

/** @typedef {[number, RowSums]} Call */

/** Returns the `count` functions with the largest self sums. @param {Selection} selection @param {number} count */
export function findHottestFunctions({ profile, weights: [{ functionSelf }], isSearchMatch }, count) {
  /** @type {number[]} */
  const hottestFunctions = [];
  for (let func = 0; func < functionSelf.length; func++) {
    const isHot =
      functionSelf[func] > (hottestFunctions.length < count ? 0 : functionSelf[hottestFunctions[count - 1]]);
    if (!isHot || profile.isGroup(func) || (isSearchMatch && !isSearchMatch[func])) continue;
    hottestFunctions.push(func);
    hottestFunctions.sort((a, b) => functionSelf[b] - functionSelf[a]).splice(count);
  }
  return hottestFunctions;
}

/** The selected function. In the Function view, the default is the hottest one. @param {Store} store */
export function getDisplayedFunction({ state, selection }) {
  return state.func || (state.view === "function" ? (findHottestFunctions(selection, 1)[0] ?? ROOT) : ROOT);
}

export class FunctionView {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    const view = getElement("view-function");
    this.heading = addElement(addElement(view, "div", "", "bar"), "h2");
    const calls = addElement(view, "div", "", "calls");
    const [callers, callees] = ["callers", "callees"].map(
      (id) =>
        /** @type {Grid<Call>} */ (
          new Grid(calls, id, id, {
            onOpen: (/** @type {Call} */ [func]) => func !== ROOT && store.updateState({ func, path: [] }),
            decorateRow: (rowElement, [, rowSums]) => addSideTag(rowElement, rowSums.total),
          })
        ),
    );
    this.callers = callers;
    this.callees = callees;
    // A single click opens a row, because these tables have no selection.
    for (const grid of [callers, callees]) {
      grid.body.addEventListener("click", ({ detail }) =>
        detail > 1 ? grid.setCursor(-1) : grid.applyToCursorRow((row) => grid.actions.onOpen?.(row)),
      );
    }
    this.lines = new LinesTable(view);
    this.renderedKey = "";
  }

  /**
   * @param {Grid<Call>} grid
   * @param {string} title
   * @param {Map<number, RowSums>} sumsByFunction
   * @param {string} emptyMessage
   */
  renderCalls(grid, title, sumsByFunction, emptyMessage) {
    const { selection, profile } = this.store;
    const displayedFunc = getDisplayedFunction(this.store);
    grid.setColumns([
      {
        id: "name",
        title,
        kind: "name",
        renderCell: (cell, [func]) =>
          func === ROOT
            ? addElement(cell, "span", "[No caller recorded]", "label muted")
            : addName(selection, cell, func),
      },
      ...createMetricColumns(selection, {
        id: "total",
        title: "Total",
        getWeight: (/** @type {Call} */ [, rowSums], side) => rowSums.total[side],
        barMaximum: selection.weights[0].functionTotal[displayedFunc],
        getSampleCount: ([, rowSums], side) => rowSums.samples[side],
        isLowerBound: ([func]) =>
          [displayedFunc, func].some((endpoint) => profile.functions.pruneFlags[endpoint] & PruneFlag.frames),
      }),
    ]);
    grid.setRows(
      [...sumsByFunction].sort(([, a], [, b]) => Math.max(...b.total) - Math.max(...a.total)),
      emptyMessage,
    );
  }

  update() {
    const { selection, profile } = this.store;
    const func = getDisplayedFunction(this.store);
    if (this.renderedKey === `${selection.key} ${func}`) return;
    this.renderedKey = `${selection.key} ${func}`;
    const hasSamples = func !== ROOT && selection.hasSamples(func);
    const noSamplesMessage = func === ROOT ? getEmptyMessage(selection) : "It has no samples in the selection.";
    this.heading.textContent = func === ROOT ? "" : profile.functions.label[func];
    this.renderCalls(
      this.callers,
      "Callers",
      hasSamples ? sumCalls(selection, func, "callers") : new Map(),
      noSamplesMessage,
    );
    this.renderCalls(
      this.callees,
      "Callees",
      hasSamples ? sumCalls(selection, func, "callees") : new Map(),
      hasSamples ? "No sample is in a callee." : "",
    );
    this.lines.renderLines(selection, hasSamples ? func : -1);
  }
}
