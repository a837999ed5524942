// The subset of the profile that the state selects. All views read their sums from it.
import { CallTree } from "./call_tree.js";
import { searchFunctions } from "./patterns.js";
import { PruneFlag, ROOT } from "./profile.js";
import { isSignificantPair } from "./significance.js";
import { sumByStack, Sums } from "./sums.js";
/** @import {Profile} from "./profile.js" */
/** @import {State} from "./state.js" */

/** The cache key of a Selection: the state fields that it depends on. @param {State} state */
export const getSelectionKey = (state) =>
  JSON.stringify([state.measure, state.showAs, state.range, state.threads, state.search.trim(), state.hidden]);

/** @param {CallTree} tree @param {Uint8Array} isSearchMatch */
function findNodesUnderMatch(tree, isSearchMatch) {
  const isUnderMatch = new Uint8Array(tree.count);
  for (let node = ROOT + 1; node < tree.count; node++)
    isUnderMatch[node] = isSearchMatch[tree.func[node]] | isUnderMatch[tree.parent[node]];
  return isUnderMatch;
}

export class Selection {
  /** @type {CallTree} */
  unfilteredTree;
  /** @type {CallTree} */
  tree;
  /** @type {Uint8Array | null} */
  isSearchMatch;
  /** @type {Map<string, Float64Array>} */
  stackSumsCache;

  /** @param {Profile} profile @param {State} state @param {Selection} [previous] Its unchanged data is reused. */
  constructor(profile, state, previous) {
    this.profile = profile;
    this.key = getSelectionKey(state);
    this.hiddenKey = JSON.stringify(state.hidden);
    this.search = state.search.trim();
    this.measureIndex = state.measure;
    this.measure = profile.data.measures[state.measure];
    /** @type {"samples" | "value"} */
    this.field = state.showAs === "samples" ? "samples" : "value";
    this.isTime = this.measure.isTime && this.field === "value";
    this.showsPercent = state.showAs === "percent";
    this.title = this.field === "samples" ? "Samples" : this.measure.title;
    this.unfilteredTree = previous?.unfilteredTree ?? new CallTree(profile, []);
    this.tree = this.unfilteredTree;
    if (state.hidden.length)
      this.tree = previous?.hiddenKey === this.hiddenKey ? previous.tree : new CallTree(profile, state.hidden);
    this.isSearchMatch =
      previous?.search === this.search ? previous.isSearchMatch : searchFunctions(profile, this.search);
    this.nodeIsIncluded = this.isSearchMatch && findNodesUnderMatch(this.tree, this.isSearchMatch);
    this.hasRange = state.range !== null;
    this.hasHiddenFrames = state.hidden.length > 0;
    this.isUnfiltered = !this.hasRange && !this.hasHiddenFrames && !state.threads.length;
    this.range = state.range;
    this.samplesKey = JSON.stringify([state.range, state.threads]);
    this.stackSumsCache = previous?.samplesKey === this.samplesKey ? previous.stackSumsCache : new Map();
    this.tracks = state.threads.length ? state.threads : profile.data.tracks.map((_, track) => track);
    /** @type {Map<string, Sums[]>} */
    this.sumsCache = new Map();
    this.weights = this.getSums(state.measure, this.field);
    const [newSums, oldSums] = this.weights;
    /** The scale factor of the old side. Percentages are compared as if both grand totals were equal. */
    this.oldScale =
      this.showsPercent && newSums.grandTotal && oldSums?.grandTotal ? newSums.grandTotal / oldSums.grandTotal : 1;
  }

  /** @param {number} measure @param {"samples" | "value"} field @returns {Sums[]} One for each side. */
  getSums(measure, field) {
    const { profile } = this;
    const sums =
      this.sumsCache.get(`${measure} ${field}`) ??
      profile.sides.map((side) => {
        const series = profile.getSeriesIndex(measure, side);
        const stackSums =
          this.stackSumsCache.get(`${series} ${field}`) ??
          sumByStack(profile, profile.series[series], field, this.tracks, this.range);
        this.stackSumsCache.set(`${series} ${field}`, stackSums);
        const sideSums = new Sums(profile, stackSums, this.tree, this.nodeIsIncluded);
        const { count } = profile.functions;
        const unprunedTotals = profile.unprunedTotals[field].subarray(series * count, (series + 1) * count);
        for (let func = 0; func < unprunedTotals.length; func++) {
          if (unprunedTotals[func] && this.isFullySelected(func)) sideSums.functionTotal[func] = unprunedTotals[func];
        }
        return sideSums;
      });
    this.sumsCache.set(`${measure} ${field}`, sums);
    return sums;
  }

  /** The sample counts for the significance test. Empty outside a comparison. */
  get sampleCountSums() {
    return this.profile.isComparison ? this.getSums(this.measureIndex, "samples") : [];
  }

  /**
   * Whether the two sides differ by more than sampling noise.
   * @param {number[]} weights
   * @param {number[]} sampleCounts
   */
  isSignificant(weights, sampleCounts) {
    const maxSampleWeights = this.field === "value" ? this.measure.maxSampleWeights : [null, null];
    const totals = this.showsPercent ? this.weights.map(({ grandTotal }) => grandTotal) : null;
    return isSignificantPair(weights, sampleCounts, maxSampleWeights, totals);
  }

  /** Whether all of the function's samples are selected. @param {number} func */
  isFullySelected(func) {
    return this.isUnfiltered && (!this.isSearchMatch || this.isSearchMatch[func] === 1);
  }

  /** Whether pruning may have reduced the inclusive or the self sum of `func`. @param {number} func
   * @param {boolean} isInclusive */
  isLowerBound(func, isInclusive) {
    if (!(this.profile.functions.pruneFlags[func] & PruneFlag.frames)) return false;
    return isInclusive ? !this.isFullySelected(func) : this.hasHiddenFrames;
  }

  /** Whether any side has a sample with `func` on its stack. @param {number} func */
  hasSamples(func) {
    return this.weights.some((sums) => sums.functionTotal[func] > 0);
  }
}
