// Draws a timeline track: the measure as an area chart, above a strip of thread states.
import { FunctionKind, ROOT } from "../model/profile.js";
import { addByBin } from "../model/sums.js";
import { prepareCanvas } from "../components/dom.js";
/** @import {Selection} from "../model/selection.js" */

const LAYERS = ["mark", "kernel", "system", "program"];
const STATE_STRIP_HEIGHT = 6;
const COLUMN_PIXELS = 4;
const SAMPLES_PER_COLUMN = 8;

/**
 * Returns the layer of each stack. Stacks without a search match get an extra, undrawn layer. Thread states use the
 * ROOT stack.
 * @param {Selection} selection
 */
function assignLayers({ profile, tree, unfilteredTree, nodeIsIncluded }) {
  const { kind } = profile.functions;
  const layers = new Uint8Array(profile.stacks.count);
  for (let id = ROOT + 1; id < layers.length; id++) {
    const isIncluded = !nodeIsIncluded || nodeIsIncluded[tree.nodeByStack[id]];
    layers[id] = isIncluded
      ? Math.min(kind[unfilteredTree.func[unfilteredTree.nodeByStack[id]]], FunctionKind.mark)
      : LAYERS.length;
  }
  return layers;
}

export class TrackPainter {
  /** @param {Selection} selection @param {[number, number]} timeWindow In bins. @param {number} width
   * @param {(name: string) => string} getColor */
  constructor(selection, timeWindow, width, getColor) {
    this.selection = selection;
    this.timeWindow = timeWindow;
    this.width = width;
    this.getColor = getColor;
    const { profile, measureIndex } = selection;
    const { bins, measures, series } = profile.data;
    this.layerByStack = assignLayers(selection);
    this.states = measures.flatMap(({ use, title }, index) => (use === "state" ? [{ index, title }] : []));
    // A column must span several sampling periods, or the chart shows aliasing.
    const period = selection.measure.isTime ? series[profile.getSeriesIndex(measureIndex, 0)].period : 0;
    const binCount = timeWindow[1] - timeWindow[0];
    const smoothingBinCount = Math.min((SAMPLES_PER_COLUMN * period) / bins.width, binCount / 20);
    this.binsPerColumn = Math.max(Math.ceil(Math.max((binCount * COLUMN_PIXELS) / width, smoothingBinCount)), 1);
    this.columnWidth = (width * this.binsPerColumn) / binCount;
    this.columnCount = Math.ceil(binCount / this.binsPerColumn);
  }

  /**
   * Returns each column's sum per nanosecond, in cumulative layers by function kind: layer 0 is the total.
   * @param {number} series
   * @param {number[]} tracks
   * @param {boolean} isState
   */
  computeRates(series, tracks, isState) {
    const { profile, field } = this.selection;
    const binCount = profile.data.bins.count + 1;
    const layeredSums = new Float64Array((LAYERS.length + 1) * binCount);
    addByBin(profile.series[series], isState ? "value" : field, tracks, this.layerByStack, binCount, layeredSums);
    const sumsByLayer = LAYERS.map((_, layer) => layeredSums.subarray(layer * binCount));
    const sums = new Float64Array(this.columnCount);
    return sumsByLayer
      .map((binSums) =>
        Array.from(sums, (_, column) => {
          const from = this.timeWindow[0] + column * this.binsPerColumn;
          const to = Math.min(from + this.binsPerColumn, this.timeWindow[1]);
          for (let bin = from; bin < to; bin++) sums[column] += binSums[bin];
          return sums[column] / ((to - from) * profile.data.bins.width);
        }),
      )
      .reverse();
  }

  /** The layers of each side. @param {number[]} tracks */
  computeActivity(tracks) {
    const { profile, measureIndex } = this.selection;
    return profile.sides.map((side) => this.computeRates(profile.getSeriesIndex(measureIndex, side), tracks, false));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number[]} rates
   * @param {number} scale
   * @param {number} baselineY
   */
  tracePath(context, rates, scale, baselineY) {
    context.beginPath();
    context.moveTo(0, baselineY);
    rates.forEach((rate, column) => {
      const y = baselineY - (rate > 0 ? Math.max(Math.min(rate / scale, 1) * (baselineY - 3), 1) : 0);
      context.lineTo(column * this.columnWidth, y);
      context.lineTo((column + 1) * this.columnWidth, y);
    });
    context.lineTo(this.width, baselineY);
  }

  /** Each state's height is proportional to its fraction of the column.
   * @param {CanvasRenderingContext2D} context @param {number[]} tracks @param {number} y */
  paintStates(context, tracks, y) {
    const states = this.states.map(({ index, title }) => ({
      title,
      rates: this.computeRates(this.selection.profile.getSeriesIndex(index, 0), tracks, true)[0],
    }));
    for (let column = 0; column < this.columnCount; column++) {
      const rateSum = Math.max(
        states.reduce((sum, { rates }) => sum + rates[column], 0),
        1,
      );
      const [left, right] = [column, column + 1].map((edge) => Math.round(edge * this.columnWidth));
      let top = y;
      for (const { title, rates } of states) {
        context.fillStyle = this.getColor(title.toLowerCase());
        context.fillRect(left, top, right - left, (STATE_STRIP_HEIGHT * rates[column]) / rateSum);
        top += (STATE_STRIP_HEIGHT * rates[column]) / rateSum;
      }
    }
  }

  /** @param {HTMLCanvasElement} canvas @param {number} height @param {number[][][]} activity @param {number} scale The
   * rate at full height. @param {number[]} tracksWithStates */
  paintTrack(canvas, height, [newLayers, oldLayers], scale, tracksWithStates) {
    const context = prepareCanvas(canvas, this.width, height);
    const hasStates = this.states.length > 0 && tracksWithStates.length > 0;
    const baselineY = height - (hasStates ? STATE_STRIP_HEIGHT + 2 : 0);
    const singleLayerColors = this.selection.isSearchMatch ? ["match"] : ["activity"];
    (this.selection.isSearchMatch || oldLayers ? singleLayerColors : LAYERS).forEach((color, layer) => {
      context.fillStyle = this.getColor(color);
      this.tracePath(context, newLayers[layer], scale, baselineY);
      context.fill();
    });
    if (oldLayers) {
      context.strokeStyle = this.getColor("text");
      this.tracePath(context, oldLayers[0], scale, baselineY);
      context.stroke();
    }
    if (hasStates) this.paintStates(context, tracksWithStates, baselineY + 1);
  }
}
