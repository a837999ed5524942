// The UI state and its serialization in the URL hash. The hash is untrusted input: invalid values are ignored.
/** @import {Profile} from "./profile.js" */

/**
 * @typedef {object} State
 * @property {string} view
 * @property {number} measure
 * @property {string} showAs
 * @property {[number, number] | null} range The half-open range of selected bins.
 * @property {[number, number] | null} timeWindow The range of bins that the timeline displays.
 * @property {number[]} threads Empty for all.
 * @property {string} search
 * @property {string[]} hidden
 * @property {number} func The selected function, or 0.
 * @property {number[]} path Its call path, if it was selected in a tree.
 * @property {number[]} zoom The call path of the frame that the flame graph is zoomed to.
 * @property {boolean} isRootAtBottom
 * @property {boolean} isInverted The flame graph shows the bottom-up tree.
 * @property {string} sort A column id, prefixed with "-" for descending order. Empty for the order from the command
 *   line.
 */

export const VIEW_TITLES = {
  flame: "Flame graph",
  hotspots: "Hotspots",
  "top-down": "Top-down",
  "bottom-up": "Bottom-up",
  function: "Function",
  summary: "Summary",
};

/** @param {Profile} profile */
function getDefaultView({ data, isComparison }) {
  if (!data.tracks.length) return "summary";
  return data.hasStacks && !isComparison && !data.table.isAskedFor && !data.grouping.rowsAreGroups
    ? "flame"
    : "hotspots";
}

/** @param {Profile} profile @param {number} from @param {number} to In bins. @returns {[number, number] | null} */
export function createBinRange(profile, from, to) {
  return from < to && to - from < profile.data.bins.count ? [from, to] : null;
}

/** @param {Profile} profile @param {string} hash @returns {State} */
export function parseUrlHash(profile, hash) {
  const { data } = profile;
  const parameters = new URLSearchParams(hash.slice(1));
  /** @param {string} key @param {number} limit */
  const parseIds = (key, limit) => (parameters.get(key)?.match(/\d+/g) ?? []).map(Number).filter((id) => id < limit);
  /** @param {string} key @param {string[]} choices @param {string} defaultChoice */
  const parseChoice = (key, choices, defaultChoice) =>
    choices.find((choice) => choice === parameters.get(key)) ?? defaultChoice;
  /** @param {string} key */
  const parseRange = (key) => {
    const [from, to] = (parameters.get(key) ?? "").split(":");
    return createBinRange(
      profile,
      profile.findNearestBin(Number(from)),
      to ? profile.findNearestBin(Number(to)) : data.bins.count,
    );
  };
  return {
    view: parseChoice("view", Object.keys(VIEW_TITLES), getDefaultView(profile)),
    measure: Math.max(
      data.measures.findIndex(({ name, use }) => use === "offered" && name === parameters.get("measure")),
      0,
    ),
    showAs: parseChoice("as", ["values", "samples", "percent"], data.showAs),
    range: parseRange("time"),
    timeWindow: parseRange("window"),
    threads: [...new Set(parseIds("threads", data.tracks.length))],
    search: parameters.get("search") ?? "",
    hidden: parameters.getAll("hide"),
    func: parseIds("function", profile.functions.count)[0] ?? 0,
    path: parseIds("path", profile.functions.count),
    zoom: parseIds("zoom", profile.functions.count),
    isRootAtBottom: parameters.has("up"),
    isInverted: parameters.has("inverted"),
    sort: parameters.get("sort") ?? "",
  };
}

/** @param {Profile} profile @param {State} state @returns {string} */
export function formatUrlHash(profile, state) {
  /** @param {[number, number] | null} range */
  const formatRange = (range) => range?.map((bin) => profile.getBinTime(bin)).join(":");
  const parameters = Object.entries({
    view: state.view,
    measure: state.measure > 0 && profile.data.measures[state.measure].name,
    as: state.showAs !== profile.data.showAs && state.showAs,
    time: formatRange(state.range),
    window: formatRange(state.timeWindow),
    threads: state.threads.join("."),
    search: state.search,
    function: state.func,
    path: state.path.join("."),
    zoom: state.zoom.join("."),
    up: state.isRootAtBottom && 1,
    inverted: state.isInverted && 1,
    sort: state.sort,
  })
    .filter(([, value]) => value)
    .map(([key, value]) => [key, String(value)]);
  const query = new URLSearchParams([...parameters, ...state.hidden.map((pattern) => ["hide", pattern])]);
  return `#${query.toString().replaceAll("%3A", ":")}`;
}
