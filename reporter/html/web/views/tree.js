// The top-down and the bottom-up tree.
import { addName, addSideTag, createMetricColumns, createTextColumn, getEmptyMessage } from "../components/columns.js";
import { addElement, getElement } from "../components/dom.js";
import { Grid } from "../components/grid.js";
/** @import {TreeNode} from "../model/tree_nodes.js" */
/** @import {Column} from "../components/grid.js" */
/** @import {Store} from "../store.js" */

const INITIAL_EXPANDED_DEPTH = 16;

export class TreeView {
  /** @param {Store} store @param {"top-down" | "bottom-up"} name */
  constructor(store, name) {
    this.store = store;
    this.isTopDown = name === "top-down";
    this.noteElement = addElement(addElement(getElement(`view-${name}`), "div", "", "bar"), "span", "", "muted");
    /** @type {TreeNode | null} */
    this.root = null;
    /** @type {Set<TreeNode>} */
    this.expandedNodes = new Set();
    /** @type {Grid<TreeNode>} */
    this.grid = new Grid(getElement(`view-${name}`), name, `${name} tree`, {
      onSelect: (treeNode) => store.selectNode(treeNode),
      onOpen: (treeNode) => store.selectNode(treeNode, { view: "function" }),
      onToggle: (treeNode, expands) => this.setExpanded(treeNode, expands),
      decorateRow: (rowElement, treeNode) => {
        rowElement.setAttribute("aria-level", String(treeNode.depth));
        if (treeNode.hasChildren) rowElement.setAttribute("aria-expanded", String(this.expandedNodes.has(treeNode)));
        addSideTag(rowElement, treeNode.total);
      },
    });
  }

  /**
   * Expands or collapses a node. If that changes nothing, selects its first child or its parent instead.
   * @param {TreeNode} treeNode
   * @param {boolean} expands
   */
  setExpanded(treeNode, expands) {
    if (treeNode.hasChildren && this.expandedNodes.has(treeNode) !== expands) {
      this.expandedNodes[expands ? "add" : "delete"](treeNode);
      this.store.selectNode(treeNode);
      this.renderRows(true);
    } else {
      const target = expands ? treeNode.children[0] : treeNode.parent;
      if (target?.depth) this.store.selectNode(target);
    }
  }

  /** @param {HTMLElement} cell @param {TreeNode} treeNode */
  renderName(cell, treeNode) {
    const container = addElement(cell, "div", "", "tree-node");
    container.style.setProperty("--depth", String(treeNode.depth - 1));
    const expander = addElement(container, "span", "", "expander");
    expander.addEventListener("dblclick", (event) => event.stopPropagation());
    expander.addEventListener("click", (event) => {
      event.stopPropagation();
      if (treeNode.hasChildren) this.setExpanded(treeNode, !this.expandedNodes.has(treeNode));
    });
    addName(this.store.selection, container, treeNode.func);
  }

  /** @returns {Column<TreeNode>[]} */
  createColumns() {
    const { selection, profile } = this.store;
    const totalColumns = createMetricColumns(selection, {
      id: "total",
      title: this.isTopDown ? "Total" : "Self",
      getWeight: (/** @type {TreeNode} */ treeNode, side) => treeNode.total[side],
      getSampleCount: (treeNode, side) => treeNode.samples[side],
    });
    const selfColumns = createMetricColumns(selection, {
      id: "self",
      title: "Self",
      isMinor: true,
      getWeight: (/** @type {TreeNode} */ treeNode, side) => treeNode.self[side],
    });
    return [
      {
        id: "name",
        title: profile.data.grouping.frameTitle,
        kind: "name",
        renderCell: (cell, treeNode) => this.renderName(cell, treeNode),
      },
      ...totalColumns,
      ...(this.isTopDown ? selfColumns.slice(0, profile.sides.length) : []),
      createTextColumn("Module", profile.functions.module, (/** @type {TreeNode} */ treeNode) => treeNode.func),
    ];
  }

  /** @param {boolean} preservesScroll */
  renderRows(preservesScroll) {
    const rows = [];
    const pendingNodes = [this.store.root];
    for (let treeNode; (treeNode = pendingNodes.pop());) {
      if (treeNode.depth) rows.push(treeNode);
      if (treeNode.depth && !this.expandedNodes.has(treeNode)) continue;
      for (let i = treeNode.children.length - 1; i >= 0; i--) pendingNodes.push(treeNode.children[i]);
    }
    this.grid.setRows(rows, getEmptyMessage(this.store.selection), preservesScroll);
    this.grid.setCursor(this.store.selectedNode ? rows.indexOf(this.store.selectedNode) : -1);
  }

  /**
   * Switches to the store's current tree, and keeps the same paths expanded. Initially the heaviest path is expanded.
   */
  rebuildForRoot() {
    const { root, selection } = this.store;
    const paths = [...this.expandedNodes].map((treeNode) => treeNode.path);
    this.expandedNodes = new Set(paths.map((path) => root.followPath(path)));
    for (
      let treeNode = root.children[0];
      !this.root && this.isTopDown && treeNode?.depth < INITIAL_EXPANDED_DEPTH;
      treeNode = treeNode.children[0]
    ) {
      this.expandedNodes.add(treeNode);
    }
    this.root = root;
    this.grid.setColumns(this.createColumns());
    this.noteElement.textContent = this.isTopDown
      ? `${selection.title}, from the roots of the stacks to what they call.`
      : `Each function's own ${selection.title}, split by its callers.`;
  }

  update() {
    const isNew = this.root !== this.store.root;
    if (isNew) this.rebuildForRoot();
    const { selectedNode } = this.store;
    const expandedCount = this.expandedNodes.size;
    for (let treeNode = selectedNode?.parent; treeNode?.depth; treeNode = treeNode.parent)
      this.expandedNodes.add(treeNode);
    if (isNew || this.expandedNodes.size > expandedCount) this.renderRows(!isNew);
    else this.grid.setCursor(selectedNode ? this.grid.rows.indexOf(selectedNode) : -1);
  }
}
