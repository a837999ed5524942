// The decoded, immutable tables. A stack is a line and its caller's stack, and a line belongs to one function.
/** @import {Columns, PageData} from "./data.js" */

export const ROOT = 0;
export const OMITTED_FRAMES = 1;
export const FunctionKind = { program: 0, system: 1, kernel: 2, mark: 3, group: 4, lastGroup: 5 };
export const PruneFlag = { lines: 1, frames: 2 };

/**
 * @typedef {object} Series One measure of one result. A cell is the samples of one track, stack and bin, in that order.
 * @property {Int32Array} firstCell For each track, and one more.
 * @property {Int32Array} stack For each cell.
 * @property {Int32Array} bin For each cell.
 * @property {Float64Array} samples For each cell.
 * @property {Float64Array} value For each cell.
 * @property {boolean} hasUntimedCells A cell is in the extra last bin, which contains the values without a timestamp.
 */

/** @param {string} path */
export const getBaseName = (path) => path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);

/** @param {Columns} columns */
function readFunctions(columns) {
  const name = columns.decodeStrings("name");
  const filePath = columns.decodeStrings("filePath");
  return {
    count: name.length,
    name,
    label: columns.decodeStrings("label").map((label, id) => label || name[id]),
    fullName: columns.decodeStrings("fullName").map((fullName, id) => fullName || name[id]),
    aliases: columns.decodeStrings("aliases"),
    group: columns.decodeStrings("group"),
    module: columns.decodeStrings("module"),
    modulePath: columns.decodeStrings("modulePath"),
    filePath,
    file: filePath.map(getBaseName),
    address: columns.decodeStrings("address"),
    kind: columns.decodeIds("kind"),
    truncatedPercent: columns.decodeIds("cutPercent"),
    truncationReason: columns.decodeIds("ending"),
    isTruncatedRoot: columns.decodeIds("topsCutStack"),
    // For an OpenMP region or a loop, the function in whose source it is written. Otherwise 0.
    sourceParent: columns.decodeIds("sourceParent"),
    pruneFlags: columns.decodeIds("losses"),
  };
}

/** @param {Columns} columns */
function readLines(columns) {
  const func = columns.decodeIds("lineFunctionStep");
  for (let id = 1; id < func.length; id++) func[id] += func[id - 1];
  const [file, number, isInlined] = ["lineFile", "lineNumber", "lineIsInlined"].map((name) => columns.decodeIds(name));
  return { count: func.length, func, file, number, isInlined };
}

/**
 * The stacks are stored in depth-first preorder, as the number of frames to pop before each push.
 * @param {Columns} columns
 */
function readStacks(columns) {
  const popCounts = columns.decodeIds("stackRise");
  const caller = new Int32Array(popCounts.length).fill(-1);
  for (let id = 1; id < popCounts.length; id++) {
    caller[id] = id - 1;
    for (let step = 0; step < popCounts[id]; step++) caller[id] = caller[caller[id]];
  }
  return { count: caller.length, caller, line: columns.decodeIds("stackLine") };
}

/** @param {PageData} data @param {Columns} columns @returns {Series[]} */
function readSeries(data, columns) {
  const [trackSteps, stackSteps, lengths, bins] = ["runTrackStep", "runStackStep", "runLength", "cellBinStep"].map(
    (name) => columns.decodeIds(name),
  );
  const [allSamples, excesses] = [columns.decodeNumbers("cellSamples"), columns.decodeNumbers("cellExcess")];
  let [runOffset, cellOffset] = [0, 0];
  return data.series.map(({ runs: runCount, cells: cellCount, period }) => {
    const stack = new Int32Array(cellCount);
    const bin = bins.subarray(cellOffset, cellOffset + cellCount);
    const samples = allSamples.subarray(cellOffset, cellOffset + cellCount);
    const value = excesses.subarray(cellOffset, cellOffset + cellCount);
    const firstCell = new Int32Array(data.tracks.length + 1).fill(cellCount);
    // A run is the cells of one stack of one track.
    for (let run = runOffset, cell = 0, track = 0, nextTrack = 0, id = 0; run < runOffset + runCount; run++) {
      track += trackSteps[run];
      while (nextTrack <= track) firstCell[nextTrack++] = cell;
      id = (trackSteps[run] ? 0 : id) + stackSteps[run];
      for (let end = cell + lengths[run], binIndex = 0; cell < end; cell++) {
        stack[cell] = id;
        bin[cell] = binIndex += bin[cell];
        value[cell] += samples[cell] * period;
      }
    }
    runOffset += runCount;
    cellOffset += cellCount;
    return { firstCell, stack, bin, samples, value, hasUntimedCells: bin.includes(data.bins.count) };
  });
}

export class Profile {
  /** @param {PageData} data @param {Columns} columns */
  constructor(data, columns) {
    this.data = data;
    this.sides = data.results.map((_, side) => side);
    this.isComparison = this.sides.length > 1;
    this.functions = readFunctions(columns);
    this.lines = readLines(columns);
    this.stacks = readStacks(columns);
    this.series = readSeries(data, columns);
    this.sourcePaths = columns.decodeStrings("sourcePath");
    this.source = {
      file: columns.decodeIds("textFile"),
      number: columns.decodeIds("textNumber"),
      text: columns.decodeStrings("text"),
      state: columns.decodeIds("sourceState"),
      isEmbedded: "text" in data.columns,
    };
    // Each function's inclusive sums over all samples. Empty unless stacks were pruned.
    this.unprunedTotals = {
      samples: columns.decodeNumbers("wholeSamples"),
      value: columns.decodeNumbers("wholeValue"),
    };
  }

  /** @param {number} measure @param {number} side */
  getSeriesIndex(measure, side) {
    return measure * this.sides.length + side;
  }

  /** Whether `func` is a -group-by key above the stacks instead of a code frame. @param {number} func */
  isGroup(func) {
    return this.functions.kind[func] >= FunctionKind.group;
  }

  /** Whether the hotspots table has a row for `func`. @param {number} func */
  isRow(func) {
    if (this.data.grouping.rowsAreGroups) return this.functions.kind[func] === FunctionKind.lastGroup;
    return func !== ROOT && !this.isGroup(func);
  }

  /** The time in seconds at which a bin starts. @param {number} bin */
  getBinTime(bin) {
    const { from, to, width, first } = this.data.bins;
    return Math.min(Math.max((first + bin) * width, from), to) / 1e9;
  }

  /** The bin whose start is nearest to a time in seconds. @param {number} seconds */
  findNearestBin(seconds) {
    const { width, first, count } = this.data.bins;
    if (seconds >= this.getBinTime(count)) return count;
    return seconds <= this.getBinTime(0) ? 0 : Math.round((seconds * 1e9) / width) - first;
  }
}
