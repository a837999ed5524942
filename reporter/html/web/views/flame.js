// The flame graph: layout, and pointer and keyboard navigation. Only the rows in the viewport are drawn.
import { createLiteralPattern } from "../model/patterns.js";
import { findWrappers } from "../model/wrappers.js";
import { getEmptyMessage } from "../components/columns.js";
import {
  addElement,
  addButton,
  getElement,
  setEnabled,
  bindKeys,
  createColorLookup,
  replaceContent,
  prepareCanvas,
} from "../components/dom.js";
import { formatCount, joinWithDots, formatSides } from "../components/format.js";
import { hideTooltip, showTooltip } from "../components/tooltip.js";
import { getFlameLegend, FRAME_HEIGHT, FramePainter } from "./flame_painter.js";
/** @import {TreeNode} from "../model/tree_nodes.js" */
/** @import {Store} from "../store.js" */

/** @typedef {{treeNode: TreeNode, x: number, width: number}} FrameRect */

/**
 * @typedef {{depth: number, x: number, width: number}} NarrowSpan Merged siblings, each narrower than MIN_FRAME_PIXELS.
 */

const MIN_FRAME_PIXELS = 1;

/**
 * @param {TreeNode} zoomedNode
 * @param {number} width
 * @param {TreeNode | null} selectedNode Included even if it is narrower than MIN_FRAME_PIXELS.
 * @returns {{rows: FrameRect[][], narrowSpans: NarrowSpan[]}} The rows are indexed by depth.
 */
function computeLayout(zoomedNode, width, selectedNode) {
  /** @type {FrameRect[][]} */
  const rows = [];
  /** @type {NarrowSpan[]} */
  const narrowSpans = [];
  const selectedPathNodes = new Set();
  for (let treeNode = selectedNode; treeNode; treeNode = treeNode.parent) selectedPathNodes.add(treeNode);
  for (let /** @type {TreeNode | null} */ treeNode = zoomedNode; treeNode; treeNode = treeNode.parent)
    rows[treeNode.depth] = [{ treeNode, x: 0, width }];
  const scale = width / zoomedNode.width;
  for (let depth = zoomedNode.depth; depth < rows.length; depth++) {
    for (let { treeNode, x } of rows[depth]) {
      /** @type {NarrowSpan | undefined} */
      let narrowSpan;
      for (const child of treeNode.children) {
        const isWide = child.width * scale >= MIN_FRAME_PIXELS;
        if (!isWide && !narrowSpan) narrowSpans.push((narrowSpan = { depth: depth + 1, x, width: 0 }));
        if (narrowSpan) narrowSpan.width += child.width * scale;
        if (isWide || selectedPathNodes.has(child))
          (rows[depth + 1] ??= []).push({ treeNode: child, x, width: child.width * scale });
        x += child.width * scale;
      }
    }
  }
  return { rows, narrowSpans };
}

export class FlameView {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.container = getElement("flame-box");
    this.canvas = /** @type {HTMLCanvasElement} */ (getElement("flame"));
    /** @type {FrameRect[][]} */
    this.rows = [];
    /** @type {NarrowSpan[]} */
    this.narrowSpans = [];
    this.renderedKeys = { selection: "", zoom: "", path: "" };
    getElement("reset").addEventListener("click", () => this.resetZoom());
    getElement("flip").addEventListener("click", () =>
      store.updateState({ isRootAtBottom: !store.state.isRootAtBottom }),
    );
    getElement("invert").addEventListener("click", () =>
      store.updateState({ isInverted: !store.state.isInverted, zoom: [] }),
    );
    this.container.addEventListener("scroll", () => this.drawFrames());
    this.canvas.addEventListener("click", (event) =>
      this.applyToFrameAt(event, (treeNode) => store.selectNode(treeNode)),
    );
    this.canvas.addEventListener("dblclick", (event) =>
      this.applyToFrameAt(event, (treeNode) => store.selectNode(treeNode, { zoom: treeNode.path })),
    );
    this.canvas.addEventListener("mouseleave", hideTooltip);
    this.canvas.addEventListener("mousemove", (event) => {
      hideTooltip();
      this.applyToFrameAt(event, ({ func, total }) => {
        const { label, module } = store.profile.functions;
        showTooltip(event, label[func], joinWithDots([formatSides(store.selection, total), module[func]]));
      });
    });
    bindKeys(this.canvas, {
      ArrowDown: () => this.moveVertically(!store.state.isRootAtBottom),
      ArrowUp: () => this.moveVertically(store.state.isRootAtBottom),
      ArrowLeft: () => this.moveHorizontally(-1),
      ArrowRight: () => this.moveHorizontally(1),
      Enter: () => store.updateState({ zoom: store.selectedNode?.path ?? [] }),
      Escape: () => this.resetZoom(),
    });
  }

  resetZoom() {
    this.store.updateState({ zoom: [], path: [], func: 0 });
  }

  /** @param {boolean} goesDeeper */
  moveVertically(goesDeeper) {
    const { store } = this;
    const currentNode = store.selectedNode ?? store.root.followPath(store.state.zoom);
    const child =
      this.rows[currentNode.depth + 1]?.find(({ treeNode }) => treeNode.parent === currentNode)?.treeNode ??
      currentNode.children[0];
    const target = goesDeeper ? child : currentNode.parent;
    if (target) store.selectNode(target);
  }

  /** @param {number} step */
  moveHorizontally(step) {
    const { selectedNode } = this.store;
    const row = this.rows[selectedNode?.depth ?? 0] ?? [];
    const target = row[row.findIndex(({ treeNode }) => treeNode === selectedNode) + step];
    if (selectedNode && target) this.store.selectNode(target.treeNode);
  }

  get height() {
    return Math.max((this.rows.length + 1) * FRAME_HEIGHT, this.container.clientHeight);
  }

  /** The y coordinate of a row, relative to the top of the entire graph. @param {number} depth */
  getRowTop(depth) {
    return this.store.state.isRootAtBottom ? this.height - (depth + 1) * FRAME_HEIGHT : depth * FRAME_HEIGHT;
  }

  /** @param {MouseEvent} event @param {(treeNode: TreeNode) => void} action */
  applyToFrameAt({ offsetX, offsetY }, action) {
    const y = offsetY + this.container.scrollTop;
    const row = this.rows[Math.floor((this.store.state.isRootAtBottom ? this.height - y : y) / FRAME_HEIGHT)];
    const frameRect = row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
    if (frameRect) action(frameRect.treeNode);
  }

  drawFrames() {
    const { selection, state, selectedNode } = this.store;
    const { clientWidth, clientHeight, scrollTop } = this.container;
    const painter = new FramePainter(
      prepareCanvas(this.canvas, clientWidth, clientHeight),
      selection,
      createColorLookup(),
      state.isInverted,
    );
    const zoomedDepth = this.store.root.followPath(state.zoom).depth;
    this.canvas.style.height = `${clientHeight}px`;
    for (const { depth, x, width } of this.narrowSpans)
      painter.paintNarrowSpan(x, this.getRowTop(depth) - scrollTop, width);
    this.rows.forEach((row, depth) => {
      const y = this.getRowTop(depth) - scrollTop;
      if (y <= -FRAME_HEIGHT || y >= clientHeight) return;
      for (const { treeNode, x, width } of row) painter.paintFrame(treeNode, x, y, width, depth < zoomedDepth);
      for (const { treeNode, x, width } of row) {
        if (selectedNode ? treeNode === selectedNode : depth && treeNode.func === state.func)
          painter.drawOutline(x, y, width - 1, "text", []);
      }
    });
  }

  /** @param {number} depth @param {number} marginRows The number of adjacent rows that must also be visible. */
  scrollToDepth(depth, marginRows) {
    const { container } = this;
    const marginPixels = Math.min(marginRows * FRAME_HEIGHT, (container.clientHeight - FRAME_HEIGHT) / 2);
    const minScrollTop = this.getRowTop(depth) + FRAME_HEIGHT + marginPixels - container.clientHeight;
    container.scrollTop = Math.min(Math.max(container.scrollTop, minScrollTop), this.getRowTop(depth) - marginPixels);
  }

  renderLegendAndHints() {
    const { selection, profile, state } = this.store;
    getElement("legend").replaceChildren();
    for (const [color, description] of getFlameLegend(selection)) {
      addElement(getElement("legend"), "span", description, "legend-item").style.setProperty(
        "--swatch",
        `var(--${color})`,
      );
    }
    const hint = getElement("flame-hint");
    const wrappers = profile.isComparison ? findWrappers(selection) : [];
    const { label, fullName } = profile.functions;
    replaceContent(
      hint,
      () => {
        if (!this.store.root.width) hint.append(getEmptyMessage(selection));
        else if (!profile.data.hasStacks)
          hint.append("This recording has no call stacks. Record them with perf record -g.");
        if (!wrappers.length) return;
        const noteElement = addElement(
          hint,
          "span",
          `Only one side has ${formatCount(wrappers.length, "wrapper frame")}, so the paths below are new or gone.`,
        );
        noteElement.title = wrappers.map((func) => label[func]).join("\n");
        const hidden = [...state.hidden, ...wrappers.map((func) => createLiteralPattern("function", fullName[func]))];
        addButton(hint, "Hide wrappers to match the paths", () => this.store.updateState({ hidden, zoom: [] }));
      },
      this.canvas,
    );
  }

  update() {
    const { selection, state, root, selectedNode } = this.store;
    const zoomedNode = root.followPath(state.zoom);
    const currentKeys = {
      selection: selection.key,
      zoom: `${zoomedNode.path} ${state.isRootAtBottom} ${state.isInverted}`,
      path: String(state.path),
    };
    if (currentKeys.selection !== this.renderedKeys.selection) this.renderLegendAndHints();
    const layout = root.width ? computeLayout(zoomedNode, this.container.clientWidth, selectedNode) : null;
    this.rows = layout?.rows ?? [];
    this.narrowSpans = layout?.narrowSpans ?? [];
    getElement("flame-content").style.height = `${this.height}px`;
    if (currentKeys.zoom !== this.renderedKeys.zoom) {
      // Scroll from the leaf end, so that the zoomed frame stops at the root-side edge with its callees visible.
      this.container.scrollTop = state.isRootAtBottom ? 0 : this.height;
      this.scrollToDepth(zoomedNode.depth, 2);
    }
    if (selectedNode && (currentKeys.path !== this.renderedKeys.path || currentKeys.zoom !== this.renderedKeys.zoom))
      this.scrollToDepth(selectedNode.depth, 0);
    this.renderedKeys = currentKeys;
    setEnabled(getElement("reset"), zoomedNode !== root);
    getElement("flip").setAttribute("aria-pressed", String(state.isRootAtBottom));
    getElement("invert").setAttribute("aria-pressed", String(state.isInverted));
    this.drawFrames();
  }
}
