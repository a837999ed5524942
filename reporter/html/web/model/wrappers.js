// Finds the wrapper frames that prevent the call paths of a comparison from matching: they occur on one side only, and
// most of their inclusive weight is in callees that occur on both.
import { OMITTED_FRAMES, ROOT } from "./profile.js";
/** @import {Selection} from "./selection.js" */

const MIN_WRAPPED_FRACTION = 0.05;
const MIN_DELEGATED_FRACTION = 0.8;

/** @param {Selection} selection @returns {number[]} */
export function findWrappers({ tree, weights, profile }) {
  /** @type {Set<number>} */
  const wrappers = new Set();
  weights.forEach((sideSums, side) => {
    const otherSums = weights[1 - side];
    const delegatedWeight = new Float64Array(tree.count);
    for (let node = tree.count - 1; node > ROOT; node--) {
      const func = tree.func[node];
      const isShared = otherSums.functionTotal[func] > 0;
      delegatedWeight[tree.parent[node]] += isShared ? sideSums.total[node] : delegatedWeight[node];
      const exceedsThresholds =
        delegatedWeight[node] > MIN_WRAPPED_FRACTION * sideSums.grandTotal &&
        delegatedWeight[node] >= MIN_DELEGATED_FRACTION * sideSums.total[node];
      if (!isShared && exceedsThresholds && func !== OMITTED_FRAMES && !profile.isGroup(func)) wrappers.add(func);
    }
  });
  return [...wrappers].reverse();
}
