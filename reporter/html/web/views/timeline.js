// The timeline: its axis, the range that is selected in it, and the spans where samples were lost.
import { createBinRange } from "../model/state.js";
import { addElement, getElement, setEnabled, getInput, createColorLookup } from "../components/dom.js";
import { formatValue } from "../components/format.js";
import { TrackPainter } from "./track_painter.js";
import { TrackList } from "./tracks.js";
/** @import {Store} from "../store.js" */

const OVERVIEW_HEIGHT = 40;
const TICK_PIXELS = 90;
const DRAG_PIXELS = 4;

/** Rounds up to 1, 2 or 5 times a power of ten. @param {number} minStep */
function roundUpTickStep(minStep) {
  const scale = 10 ** Math.floor(Math.log10(minStep));
  return scale * ([1, 2, 5].find((step) => step * scale >= minStep) ?? 10);
}

export class Timeline {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.overlay = getElement("overlay");
    this.trackList = new TrackList(store, () => this.drawTracks());
    /** @type {TrackPainter | null} */
    this.painter = null;
    this.peak = 0;
    this.renderedKey = "";
    getElement("timeline").hidden = !store.profile.data.tracks.length;
    getElement("plot").addEventListener("pointerdown", (event) => this.startDrag(event));
    getElement("zoom-time").addEventListener("click", () =>
      store.updateState({ timeWindow: this.zoomsOut ? null : store.state.range }),
    );
    for (const id of ["from", "to"]) getElement(id).addEventListener("change", () => this.readRange());
  }

  /** @returns {[number, number]} */
  get timeWindow() {
    return this.store.state.timeWindow ?? [0, this.store.profile.data.bins.count];
  }

  get zoomsOut() {
    const { range, timeWindow } = this.store.state;
    return timeWindow !== null && (range === null || String(range) === String(timeWindow));
  }

  readRange() {
    const { profile } = this.store;
    const [from, to] = ["from", "to"].map((id) => parseFloat(getInput(id).value));
    const range = createBinRange(
      profile,
      profile.findNearestBin(from || 0),
      profile.findNearestBin(Number.isNaN(to) ? Infinity : to),
    );
    this.store.updateState({ range });
    this.showRange(range);
  }

  /** A drag selects a range, and a click clears it. @param {PointerEvent} start */
  startDrag(start) {
    if (start.button || !(start.target instanceof HTMLCanvasElement)) return;
    const { left, width } = this.overlay.getBoundingClientRect();
    const [first, end] = this.timeWindow;
    /** @param {PointerEvent} event */
    const getDragRange = ({ clientX }) => {
      const [from, to] = [start.clientX, clientX]
        .sort((a, b) => a - b)
        .map((x) => first + Math.round(Math.min(Math.max((x - left) / width, 0), 1) * (end - first)));
      return Math.abs(clientX - start.clientX) < DRAG_PIXELS ? null : createBinRange(this.store.profile, from, to);
    };
    const dragController = new AbortController();
    const { signal } = dragController;
    addEventListener("pointermove", (event) => this.showRange(getDragRange(event)), { signal });
    for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
      addEventListener(
        type,
        (event) => {
          dragController.abort();
          if (type === "pointerup") this.store.updateState({ range: getDragRange(event) });
          this.showRange(this.store.state.range);
        },
        { signal },
      );
    }
  }

  /** The x position of the start of `bin`, in percent of the plot width. @param {number} bin */
  getBinPercent(bin) {
    const [first, end] = this.timeWindow;
    return Math.min(Math.max((100 * (bin - first)) / (end - first), 0), 100);
  }

  /** @param {[number, number] | null} range */
  showRange(range) {
    const { profile } = this.store;
    const [from, to] = range ?? [0, profile.data.bins.count];
    getElement("before").hidden = getElement("after").hidden = !range;
    getElement("before").style.width = `${this.getBinPercent(from)}%`;
    getElement("after").style.width = `${100 - this.getBinPercent(to)}%`;
    getInput("from").value = range ? String(profile.getBinTime(from)) : "";
    getInput("to").value = range ? String(profile.getBinTime(to)) : "";
    getInput("from").placeholder = String(profile.getBinTime(0));
    getInput("to").placeholder = profile.getBinTime(profile.data.bins.count).toFixed(3);
  }

  drawAxis() {
    const { profile } = this.store;
    const { width, first } = profile.data.bins;
    const [from, to] = this.timeWindow.map((bin) => (first + bin) * width);
    const step = roundUpTickStep(((to - from) * TICK_PIXELS) / Math.max(this.overlay.clientWidth, TICK_PIXELS));
    getElement("axis").replaceChildren();
    for (let time = Math.ceil(from / step) * step; time < to - step / 2; time += step) {
      addElement(getElement("axis"), "span", `${time / 1e9} s`).style.left =
        `${this.getBinPercent(time / width - first)}%`;
    }
    getElement("lost").replaceChildren();
    for (const span of profile.data.lostSpans) {
      const [left, right] = [span.from, span.to].map((time) => this.getBinPercent(time / width - first));
      const side = profile.isComparison ? ["New: ", "Old: "][span.side] : "";
      if (right === 0 || (left === 100 && this.store.state.timeWindow)) continue;
      const spanElement = addElement(getElement("lost"), "div");
      addElement(spanElement, "span", side + (span.from < span.to ? "partly lost" : "cut here"));
      Object.assign(spanElement.style, { left: `${left}%`, width: `${right - left}%` });
    }
  }

  drawTracks() {
    if (this.painter) this.trackList.drawRows(this.painter, this.peak);
  }

  /** @param {TrackPainter} painter @param {number} peak */
  renderLegend(painter, peak) {
    const { selection, profile } = this.store;
    const legend = getElement("time-legend");
    const unit = selection.measure.name === "cpu" ? "CPUs" : "threads";
    const peakText = selection.isTime ? `${peak.toFixed(1)} ${unit}` : `${formatValue(peak * 1e9)} a second`;
    legend.replaceChildren(
      `${selection.title}${selection.isSearchMatch ? " in stacks with a match" : ""}, up to ${peakText}`,
    );
    const sides = profile.isComparison
      ? [
          ["activity", "New"],
          ["text", "Old"],
        ]
      : [];
    for (const [color, description] of [
      ...sides,
      ...painter.states.map(({ title }) => [title.toLowerCase(), title.toLowerCase()]),
    ]) {
      addElement(legend, "span", description, color === "text" ? "legend-item thin" : "legend-item").style.setProperty(
        "--swatch",
        `var(--${color})`,
      );
    }
  }

  /** @param {boolean} isForced */
  update(isForced) {
    const { selection, state } = this.store;
    const key = JSON.stringify([
      state.measure,
      state.showAs,
      state.threads,
      selection.search,
      selection.search && state.hidden,
      state.timeWindow,
      this.trackList.container.clientWidth,
      this.trackList.container.clientHeight,
    ]);
    this.showRange(state.range);
    setEnabled(getElement("zoom-time"), Boolean(state.range ?? state.timeWindow));
    getElement("zoom-time").textContent = this.zoomsOut ? "Zoom out" : "Zoom in";
    if ((key === this.renderedKey && !isForced) || getElement("timeline").hidden) return;
    this.renderedKey = key;
    this.overlay.style.right = getElement("overview-row").style.marginRight =
      `${this.trackList.container.offsetWidth - this.trackList.container.clientWidth}px`;
    const painter = (this.painter = new TrackPainter(
      selection,
      this.timeWindow,
      Math.max(this.overlay.clientWidth, 1),
      createColorLookup(),
    ));
    const activity = painter.computeActivity(selection.tracks);
    const peak = Math.max(...activity.flat(2));
    this.peak = peak;
    painter.paintTrack(/** @type {HTMLCanvasElement} */ (getElement("overview")), OVERVIEW_HEIGHT, activity, peak, []);
    getElement("overview-name").textContent = state.threads.length ? "Chosen threads" : "All threads";
    this.renderLegend(painter, peak);
    this.drawAxis();
    this.drawTracks();
  }
}
