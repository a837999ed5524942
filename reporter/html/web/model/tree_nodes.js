// The top-down and bottom-up trees that the views traverse. Children are built lazily.
import { ROOT } from "./profile.js";
/** @import {Selection} from "./selection.js" */

export class TreeNode {
  depth = 0;

  /**
   * @param {TreeNode | null} parent @param {number} func @param {number} sideCount @param {number[]} nodes
   * @param {(treeNode: TreeNode) => TreeNode[]} buildChildren Builds a node's children.
   */
  constructor(parent, func, sideCount, nodes, buildChildren) {
    this.parent = parent;
    this.func = func;
    if (parent) this.depth = parent.depth + 1;
    // These arrays are indexed by diff side.
    this.total = sideCount > 1 ? [0, 0] : [0];
    this.self = sideCount > 1 ? [0, 0] : [0];
    this.samples = sideCount > 1 ? [0, 0] : [0];
    /**
     * Its flame graph width. A comparison uses the larger self weight of the two sides, so removed paths stay visible.
     */
    this.width = 0;
    this.hasChildren = false;
    /** @type {TreeNode[] | null} */
    this.cachedChildren = null;
    this.buildChildren = buildChildren;
    /**
     * Top-down: its CallTree node. Bottom-up, below depth 1: pairs of a leaf node and its caller node at this depth.
     */
    this.nodes = nodes;
  }

  /** Sorted by descending width. */
  get children() {
    return (this.cachedChildren ??= this.buildChildren(this).sort((a, b) => b.width - a.width || a.func - b.func));
  }

  /** The function ids from the root to this node. */
  get path() {
    const path = [];
    for (let /** @type {TreeNode} */ current = this; current.parent; current = current.parent) path.push(current.func);
    return path.reverse();
  }

  /** Returns the deepest descendant on `path`. @param {number[]} path */
  followPath(path) {
    /** @type {TreeNode} */
    let current = this;
    for (const func of path) {
      const child = current.children.find((candidate) => candidate.func === func);
      if (!child) break;
      current = child;
    }
    return current;
  }
}

/** For each node, the maximum self weight over the diff sides. @param {Selection} selection */
function computeSelfWidths(selection) {
  const [newSums, oldSums] = selection.weights;
  return oldSums
    ? newSums.self.map((weight, node) => Math.max(weight, oldSums.self[node] * selection.oldScale))
    : newSums.self;
}

/** @param {Selection} selection @returns {TreeNode} */
export function buildTopDownTree(selection) {
  const { tree, weights, sampleCountSums } = selection;
  const widths = weights.length > 1 ? computeSelfWidths(selection) : weights[0].total;
  for (let node = tree.count - 1; weights.length > 1 && node > ROOT; node--) widths[tree.parent[node]] += widths[node];

  /** @param {TreeNode | null} parent @param {number} node */
  function createTreeNode(parent, node) {
    const treeNode = new TreeNode(parent, tree.func[node], weights.length, [node], buildChildren);
    for (let side = 0; side < weights.length; side++) {
      treeNode.total[side] = weights[side].total[node];
      treeNode.self[side] = weights[side].self[node];
    }
    for (let side = 0; side < sampleCountSums.length; side++)
      treeNode.samples[side] = sampleCountSums[side].total[node];
    treeNode.width = widths[node];
    for (let child = tree.firstChild[node]; child && !treeNode.hasChildren; child = tree.nextSibling[child]) {
      treeNode.hasChildren = widths[child] > 0;
    }
    return treeNode;
  }

  /** @param {TreeNode} parent */
  function buildChildren(parent) {
    const children = [];
    for (let node = tree.firstChild[parent.nodes[0]]; node; node = tree.nextSibling[node]) {
      if (widths[node] > 0) children.push(createTreeNode(parent, node));
    }
    return children;
  }
  return createTreeNode(null, ROOT);
}

/** Links the nodes with self weight into one list per function. ROOT terminates a list.
 * @param {Selection} selection @param {Float64Array} widths */
function listLeaves({ tree, profile }, widths) {
  const firstLeaf = new Int32Array(profile.functions.count);
  const nextLeaf = new Int32Array(tree.count);
  const width = new Float64Array(profile.functions.count);
  const hasCaller = new Uint8Array(profile.functions.count);
  for (let node = ROOT + 1; node < tree.count; node++) {
    if (!widths[node]) continue;
    const func = tree.func[node];
    nextLeaf[node] = firstLeaf[func];
    firstLeaf[func] = node;
    width[func] += widths[node];
    if (tree.parent[node] !== ROOT) hasCaller[func] = 1;
  }
  return { firstLeaf, nextLeaf, width, hasCaller };
}

/** @param {Selection} selection @returns {TreeNode} */
export function buildBottomUpTree(selection) {
  const { tree, weights, sampleCountSums, profile } = selection;
  const widths = computeSelfWidths(selection);
  const leaves = listLeaves(selection, widths);
  /** @type {(TreeNode | null)[]} */
  const childByFunction = new Array(profile.functions.count).fill(null);

  /** @param {TreeNode} parent @param {TreeNode[]} children @param {number} leaf @param {number} calleeNode */
  function addCaller(parent, children, leaf, calleeNode) {
    const callerNode = tree.parent[calleeNode];
    if (callerNode === ROOT) return;
    let child = childByFunction[tree.func[callerNode]];
    if (child?.parent !== parent) {
      child = childByFunction[tree.func[callerNode]] = new TreeNode(
        parent,
        tree.func[callerNode],
        weights.length,
        [],
        buildChildren,
      );
      children.push(child);
    }
    child.nodes.push(leaf, callerNode);
    child.width += widths[leaf];
    child.hasChildren ||= tree.parent[callerNode] !== ROOT;
    for (let side = 0; side < weights.length; side++) child.total[side] += weights[side].self[leaf];
    for (let side = 0; side < sampleCountSums.length; side++) child.samples[side] += sampleCountSums[side].self[leaf];
  }

  /** @param {TreeNode} parent */
  function buildChildren(parent) {
    /** @type {TreeNode[]} */
    const children = [];
    const { nodes, depth, func } = parent;
    for (let leaf = leaves.firstLeaf[func]; depth === 1 && leaf; leaf = leaves.nextLeaf[leaf])
      addCaller(parent, children, leaf, leaf);
    for (let i = 0; i < nodes.length; i += 2) addCaller(parent, children, nodes[i], nodes[i + 1]);
    return children;
  }

  /** Depth 1 has one node per function, whose sums are already in functionSelf. @param {TreeNode} root */
  function buildFunctionLevel(root) {
    const children = [];
    for (let func = 0; func < leaves.firstLeaf.length; func++) {
      if (!leaves.firstLeaf[func]) continue;
      const child = new TreeNode(root, func, weights.length, [], buildChildren);
      child.width = leaves.width[func];
      child.hasChildren = leaves.hasCaller[func] === 1;
      for (let side = 0; side < weights.length; side++) child.total[side] = weights[side].functionSelf[func];
      for (let side = 0; side < sampleCountSums.length; side++)
        child.samples[side] = sampleCountSums[side].functionSelf[func];
      children.push(child);
    }
    return children;
  }
  return Object.assign(buildTopDownTree(selection), { buildChildren: buildFunctionLevel });
}
