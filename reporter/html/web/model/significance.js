// The significance test for one run a side, as in reporter/diff/sampling_noise.c and statistics.c.
// tests/vectors/significance.json holds both implementations to the same answers.

const SINGLE_PAIR_DEVIATIONS = 3;

/** NaN if the sample count is unknown.
 * @param {number} value @param {number} sampleCount @param {number | null} maxSampleWeight null for no cap. */
function computeSamplingVariance(value, sampleCount, maxSampleWeight) {
  if (value <= 0) return 0;
  const sampleWeight = Math.min(value / sampleCount, maxSampleWeight ?? Infinity);
  return Number.isFinite(sampleWeight) ? value * sampleWeight : NaN;
}

/** Each array has the new side, then the old.
 * @param {number[]} values @param {number[]} sampleCounts @param {(number | null)[]} maxSampleWeights
 * @param {number[] | null} totals If given, the values are compared as fractions of these totals. */
export function isSignificantPair(values, sampleCounts, maxSampleWeights, totals) {
  const [newSide, oldSide] = values.map((value, side) => {
    const scale = totals ? 1 / Math.max(totals[side], 1) : 1;
    const variance = computeSamplingVariance(value, sampleCounts[side], maxSampleWeights[side]);
    return { value: scale * value, variance: scale * scale * variance };
  });
  return (
    Math.abs(newSide.value - oldSide.value) > SINGLE_PAIR_DEVIATIONS * Math.sqrt(newSide.variance + oldSide.variance)
  );
}
