// A function's source lines: by number, and with their text if the page was made with -embed-source.
import { sumLines } from "../model/breakdown.js";
import { getBaseName, PruneFlag } from "../model/profile.js";
import { createMetricColumns } from "../components/columns.js";
import { addElement } from "../components/dom.js";
import { Grid } from "../components/grid.js";
/** @import {RowSums} from "../model/breakdown.js" */
/** @import {Profile} from "../model/profile.js" */
/** @import {Selection} from "../model/selection.js" */

/** @typedef {{file: number, number: number, text?: string, rowSums?: RowSums, followsGap?: boolean}} LineRow */

const SourceState = { absent: 0, embedded: 1, unverified: 2 };
const CONTEXT_LINE_COUNT = 5;

/** @param {Profile} profile @param {Map<number, RowSums>} sumsByLine @returns {LineRow[]} */
function createLineRows({ lines, source }, sumsByLine) {
  /** @type {Map<string, LineRow>} */
  const rows = new Map();
  const contextLines = new Set();
  for (const [line, rowSums] of sumsByLine) {
    const [file, number] = [lines.file[line], lines.number[line]];
    rows.set(`${file}:${number}`, { file, number, rowSums });
    for (let step = -CONTEXT_LINE_COUNT; number && step <= CONTEXT_LINE_COUNT; step++)
      contextLines.add(`${file}:${number + step}`);
  }
  source.text.forEach((text, i) => {
    const [file, number] = [source.file[i], source.number[i]];
    if (contextLines.has(`${file}:${number}`))
      rows.set(`${file}:${number}`, { file, number, text, ...rows.get(`${file}:${number}`) });
  });
  return [...rows.values()]
    .sort((a, b) => a.file - b.file || a.number - b.number)
    .map((row, i, sortedRows) => ({
      ...row,
      followsGap: i > 0 && row.text !== undefined && sortedRows[i - 1].number + 1 !== row.number,
    }));
}

/** @param {Profile} profile @param {LineRow[]} rows */
function describeSourceStatus({ source, sourcePaths, isComparison }, rows) {
  const files = [...new Set(rows.map(({ file }) => file).filter(Boolean))];
  if (!files.length)
    return rows.length ? "It has no line numbers. Build it with -g, or install its debug information." : "";
  if (!source.isEmbedded) return "Their text is in the page only if report is given -embed-source.";
  const notes = files.map((file) => {
    const [state, name] = [source.state[file - 1], getBaseName(sourcePaths[file])];
    if (state === SourceState.embedded) return "";
    if (state === SourceState.unverified)
      return `${name} may have changed since the build, so its lines may not match.`;
    return state === SourceState.absent ? `${name} could not be read.` : `There was no room for the text of ${name}.`;
  });
  return [...notes, isComparison ? "Old figures go by the old build's line numbers." : ""].join(" ");
}

export class LinesTable {
  /** @param {HTMLElement} parent */
  constructor(parent) {
    const toolbar = addElement(parent, "div", "", "bar");
    addElement(toolbar, "h3", "Source lines");
    this.noteElement = Object.assign(addElement(toolbar, "span", "", "muted"), { id: "lines-note" });
    /** @type {Grid<LineRow>} */
    this.grid = new Grid(parent, "lines", "Source lines", {
      decorateRow: (rowElement, row) => rowElement.classList.toggle("gap", row.followsGap),
    });
  }

  /** @param {Selection} selection @param {number} func */
  renderLines(selection, func) {
    const { profile } = selection;
    const rows = profile.data.grouping.hasLines ? createLineRows(profile, sumLines(selection, func)) : [];
    const hasPrunedLines = (profile.functions.pruneFlags[func] & PruneFlag.lines) !== 0;
    // The other threads of an OpenMP region do not have the function on their stacks.
    const barMaximum = rows.reduce(
      (maximum, { rowSums }) => Math.max(maximum, rowSums?.total[0] ?? 0),
      selection.weights[0].functionTotal[func],
    );
    const metricColumns = /** @type {const} */ (["self", "total"]).flatMap((id) =>
      createMetricColumns(selection, {
        id,
        title: id === "self" ? "Self" : "Total",
        getWeight: (/** @type {LineRow} */ row, side) => row.rowSums?.[id][side] ?? NaN,
        isLowerBound: () => hasPrunedLines,
        barMaximum,
        isMinor: id === "self",
      }),
    );
    const hasText = rows.some(({ text }) => text !== undefined);
    this.grid.setColumns([
      {
        id: "name",
        title: "Line",
        kind: "line",
        renderCell: (cell, { file, number }) => {
          addElement(cell, "span", file ? `${getBaseName(profile.sourcePaths[file])}:` : "", "file");
          cell.append(number ? String(number) : "[Unknown]");
          cell.title = profile.sourcePaths[file];
        },
      },
      ...metricColumns,
      {
        id: "source",
        title: hasText ? "Source" : "",
        kind: "source",
        renderCell: (cell, row) => (cell.textContent = row.text ?? ""),
      },
    ]);
    this.grid.setRows(
      rows,
      profile.data.grouping.hasLines ? "" : "Lines are kept when the page is grouped by function.",
    );
    this.noteElement.textContent = describeSourceStatus(profile, rows);
    const lineTotals = rows.map(({ rowSums }) => Math.max(...(rowSums?.total ?? [0])));
    const hottestLine = lineTotals.indexOf(lineTotals.reduce((maximum, total) => Math.max(maximum, total), 0));
    // Scroll the following context lines into view too.
    this.grid.setCursor(Math.min(hottestLine + CONTEXT_LINE_COUNT, rows.length - 1));
    this.grid.setCursor(hottestLine);
  }
}
