// Sums of one series over a selection. The loops process millions of cells, so they are branchless to avoid
// mispredictions.
import { FunctionKind, ROOT } from "./profile.js";
/** @import {Profile, Series} from "./profile.js" */
/** @import {CallTree} from "./call_tree.js" */

/** @typedef {"samples" | "value"} Field */

/**
 * @param {Profile} profile @param {Series} series @param {Field} field @param {number[]} tracks
 * @param {[number, number] | null} range In bins. If null, the cells without a timestamp are included.
 */
export function sumByStack(profile, series, field, tracks, range) {
  const { firstCell, stack, bin, [field]: cellValues } = series;
  const isInRange = new Uint8Array(profile.data.bins.count + 1).fill(1, ...(range ?? []));
  const sums = new Float64Array(profile.stacks.count);
  for (const track of tracks) {
    for (let cell = firstCell[track], end = firstCell[track + 1]; cell < end; cell++) {
      sums[stack[cell]] += isInRange[bin[cell]] * cellValues[cell];
    }
  }
  return sums;
}

/**
 * Adds each cell to sums[layer * binCount + bin], where the layer is that of the cell's stack.
 * @param {Series} series @param {Field} field @param {number[]} tracks @param {Uint8Array} layerByStack
 * @param {number} binCount @param {Float64Array} sums The output, in layer-major order.
 */
export function addByBin(series, field, tracks, layerByStack, binCount, sums) {
  const { firstCell, stack, bin, [field]: cellValues } = series;
  for (const track of tracks) {
    for (let cell = firstCell[track], end = firstCell[track + 1]; cell < end; cell++) {
      sums[layerByStack[stack[cell]] * binCount + bin[cell]] += cellValues[cell];
    }
  }
}

export class Sums {
  /**
   * @param {Profile} profile @param {Float64Array} unfilteredStackSums @param {CallTree} tree
   * @param {Uint8Array | null} nodeIsIncluded If a search is active, for each node: whether its stack contains a match.
   */
  constructor(profile, unfilteredStackSums, tree, nodeIsIncluded) {
    const { nodeByStack, parent, func, isOutermost } = tree;
    const stackSums = nodeIsIncluded ? unfilteredStackSums.slice() : unfilteredStackSums;
    const self = new Float64Array(tree.count);
    let grandTotal = 0;
    for (let id = 0; id < stackSums.length; id++) {
      grandTotal += stackSums[id];
      if (nodeIsIncluded) stackSums[id] *= nodeIsIncluded[nodeByStack[id]];
      self[nodeByStack[id]] += stackSums[id];
    }
    const total = self.slice();
    const functionSelf = new Float64Array(profile.functions.count);
    const functionTotal = new Float64Array(profile.functions.count);
    for (let node = tree.count - 1; node > ROOT; node--) {
      total[parent[node]] += total[node];
      functionSelf[func[node]] += self[node];
      functionTotal[func[node]] += isOutermost[node] * total[node];
    }
    profile.functions.kind.forEach((kind, id) => kind >= FunctionKind.group && (functionSelf[id] = functionTotal[id]));
    functionTotal[ROOT] = total[ROOT];
    /** The denominator of percentages. The search does not reduce it. */
    this.grandTotal = grandTotal;
    this.stackSums = stackSums;
    this.self = self;
    this.total = total;
    this.functionSelf = functionSelf;
    this.functionTotal = functionTotal;
  }
}
