// One function's sums by caller, by callee and by source line. A recursive stack counts once per row.
import { ROOT } from "./profile.js";
/** @import {CallTree} from "./call_tree.js" */
/** @import {Selection} from "./selection.js" */

/** @typedef {{total: number[], self: number[], samples: number[]}} RowSums The arrays are indexed by diff side. */

/** @param {Map<number, RowSums>} sumsByKey @param {number} key @param {Selection} selection @returns {RowSums} */
function getOrAddRowSums(sumsByKey, key, selection) {
  const createZeros = () => selection.weights.map(() => 0);
  const rowSums = sumsByKey.get(key) ?? { total: createZeros(), self: createZeros(), samples: createZeros() };
  sumsByKey.set(key, rowSums);
  return rowSums;
}

/**
 * Whether the caller-callee edge that ends at `node` also occurs closer to the root.
 * @param {CallTree} tree
 * @param {number} node
 */
function isRepeatedCall({ parent, func, isOutermost }, node) {
  if (isOutermost[node] || isOutermost[parent[node]]) return false;
  for (let ancestor = parent[node]; ancestor !== ROOT; ancestor = parent[ancestor]) {
    if (func[ancestor] === func[node] && func[parent[ancestor]] === func[parent[node]]) return true;
  }
  return false;
}

/**
 * @param {Selection} selection @param {number} func @param {"callers" | "callees"} direction
 * @returns {Map<number, RowSums>} By function. The root is the caller of stacks that start with it.
 */
export function sumCalls(selection, func, direction) {
  const { tree, weights, sampleCountSums } = selection;
  /** @type {Map<number, RowSums>} */
  const sumsByKey = new Map();
  /** @param {number} node The callee. @param {number} key */
  const addCall = (node, key) => {
    if (!weights.some(({ total }) => total[node] > 0) || isRepeatedCall(tree, node)) return;
    const rowSums = getOrAddRowSums(sumsByKey, key, selection);
    weights.forEach(({ total }, side) => (rowSums.total[side] += total[node]));
    sampleCountSums.forEach(({ total }, side) => (rowSums.samples[side] += total[node]));
  };
  for (let node = tree.func.indexOf(func); node >= 0; node = tree.func.indexOf(func, node + 1)) {
    if (direction === "callers") addCall(node, tree.func[tree.parent[node]]);
    else
      for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child]) addCall(child, tree.func[child]);
  }
  return sumsByKey;
}

/**
 * As in -source-object, the lines include those of the function's OpenMP regions, and a line's self time includes the
 * code that is inlined at it.
 * @param {Selection} selection @param {number} func @returns {Map<number, RowSums>} By line.
 */
export function sumLines(selection, func) {
  const {
    tree,
    weights,
    sampleCountSums,
    profile: { stacks, lines, functions },
  } = selection;
  /** @type {Map<number, RowSums>} */
  const sumsByKey = new Map();
  const isAnnotated = (/** @type {number} */ otherFunc) =>
    otherFunc === func || functions.sourceParent[otherFunc] === func;
  // Several rows of `lines` can have the same file and number. The first is the canonical one.
  /** @type {Map<string, number>} */
  const firstLines = new Map();
  const canonicalLine = new Int32Array(lines.count);
  for (let line = 0; line < lines.count; line++) {
    if (!isAnnotated(lines.func[line])) continue;
    const key = `${lines.file[line]}:${lines.number[line]}`;
    canonicalLine[line] = firstLines.get(key) ?? line;
    firstLines.set(key, canonicalLine[line]);
  }
  // For each stack, its innermost visible frame in the function, or 0.
  const nearestFrame = new Int32Array(stacks.count);
  // For each stack, whether all frames below nearestFrame are inlined into that frame.
  const isInlinedInNearest = new Uint8Array(stacks.count);
  const hasSamples = (/** @type {number} */ stack) => weights.some(({ stackSums }) => stackSums[stack] > 0);
  const lastStackByLine = new Int32Array(lines.count);
  for (let id = ROOT + 1; id < stacks.count; id++) {
    const [caller, isInFunction] = [stacks.caller[id], isAnnotated(lines.func[stacks.line[id]])];
    nearestFrame[id] = isInFunction && !tree.lineIsHidden[stacks.line[id]] ? id : nearestFrame[caller];
    isInlinedInNearest[id] =
      nearestFrame[id] === id ? 1 : lines.isInlined[stacks.line[id]] & isInlinedInNearest[caller];
    if (!(nearestFrame[id] || isInFunction) || !hasSamples(id)) continue;
    const isSelf = isAnnotated(tree.func[tree.nodeByStack[id]]) || isInlinedInNearest[tree.visibleStack[id]] === 1;
    const attributedFrame = nearestFrame[id] || (isSelf ? id : ROOT);
    for (let frame = attributedFrame; frame; frame = nearestFrame[stacks.caller[frame]]) {
      const line = canonicalLine[stacks.line[frame]];
      if (lastStackByLine[line] === id) continue;
      lastStackByLine[line] = id;
      const rowSums = getOrAddRowSums(sumsByKey, line, selection);
      for (let side = 0; side < weights.length; side++) {
        rowSums.total[side] += weights[side].stackSums[id];
        rowSums.samples[side] += sampleCountSums[side]?.stackSums[id] ?? 0;
        if (isSelf && frame === attributedFrame) rowSums.self[side] += weights[side].stackSums[id];
      }
    }
  }
  return sumsByKey;
}
