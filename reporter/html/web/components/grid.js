// A table with keyboard navigation. Rows are rendered lazily on scrolling, so the cost is independent of the row count.
import { addElement, addButton, bindKeys } from "./dom.js";

const ROW_BATCH_SIZE = 40;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {string} kind The CSS classes of its cells. A "minor" column is hidden in a narrow container.
 * @property {(cell: HTMLElement, row: Row) => void} renderCell
 * @property {(row: Row) => number | string} [getSortKey] Absent if the column is not sortable.
 */
/**
 * @template Row
 * @typedef {object} GridActions
 * @property {(row: Row) => void} [onSelect] Called when the cursor moves to a row.
 * @property {(row: Row) => void} [onOpen]
 * @property {(row: Row, expands: boolean) => void} [onToggle]
 * @property {(id: string) => void} [onSort]
 * @property {(rowElement: HTMLElement, row: Row) => void} [decorateRow]
 */

/** @template Row */
export class Grid {
  /** @param {HTMLElement} parent @param {string} id @param {string} label @param {GridActions<Row>} actions */
  constructor(parent, id, label, actions) {
    this.actions = actions;
    this.container = addElement(parent, "div", "", "grid");
    this.table = Object.assign(addElement(this.container, "table"), { id, tabIndex: 0 });
    this.table.setAttribute("role", actions.onToggle ? "treegrid" : "grid");
    this.table.setAttribute("aria-label", label);
    this.head = addElement(addElement(this.table, "thead"), "tr");
    this.body = addElement(this.table, "tbody");
    this.noteElement = addElement(this.container, "p", "", "empty");
    /** @type {Column<Row>[]} */
    this.columns = [];
    /** @type {Row[]} */
    this.rows = [];
    this.cursorIndex = -1;
    this.container.addEventListener("scroll", () => this.renderVisibleRows());
    this.body.addEventListener("click", (event) => this.moveCursor(this.getEventRowIndex(event)));
    this.body.addEventListener("dblclick", () => this.applyToCursorRow((row) => actions.onOpen?.(row)));
    // Enter on a header button sorts, and must not also open the cursor row.
    this.head.addEventListener("keydown", (event) => event.key === "Enter" && event.stopPropagation());
    bindKeys(this.table, {
      ArrowDown: () => this.moveCursor(this.cursorIndex + 1),
      ArrowUp: () => this.moveCursor(this.cursorIndex - 1),
      PageDown: () => this.moveCursor(this.cursorIndex + ROW_BATCH_SIZE / 2),
      PageUp: () => this.moveCursor(this.cursorIndex - ROW_BATCH_SIZE / 2),
      Home: () => this.moveCursor(0),
      ArrowRight: () => this.applyToCursorRow((row) => actions.onToggle?.(row, true)),
      ArrowLeft: () => this.applyToCursorRow((row) => actions.onToggle?.(row, false)),
      Enter: () => this.applyToCursorRow((row) => actions.onOpen?.(row)),
    });
  }

  /** @param {Event} event */
  getEventRowIndex(event) {
    return /** @type {Element} */ (event.target).closest("tr")?.sectionRowIndex ?? this.cursorIndex;
  }

  /** @param {(row: Row) => void} action */
  applyToCursorRow(action) {
    if (this.cursorIndex >= 0) action(this.rows[this.cursorIndex]);
  }

  /** @param {number} index */
  moveCursor(index) {
    this.setCursor(Math.min(Math.max(index, 0), this.rows.length - 1));
    this.applyToCursorRow((row) => this.actions.onSelect?.(row));
  }

  /** @param {Column<Row>[]} columns @param {string} [sortId] @param {boolean} [descends] */
  setColumns(columns, sortId, descends) {
    const joinTitles = (/** @type {Column<Row>[]} */ list) => list.map(({ title }) => title).join("\n");
    if (joinTitles(columns) !== joinTitles(this.columns)) {
      this.head.replaceChildren();
      for (const { id, title, kind, getSortKey } of columns) {
        const { onSort } = this.actions;
        const cell = addElement(this.head, "th", onSort && getSortKey ? "" : title, kind);
        cell.dataset.column = id;
        if (onSort && getSortKey) addButton(cell, title, () => onSort(id));
      }
    }
    this.columns = columns;
    columns.forEach(({ id }, i) => {
      if (id === sortId) this.head.children[i].setAttribute("aria-sort", descends ? "descending" : "ascending");
      else this.head.children[i].removeAttribute("aria-sort");
    });
  }

  /** @param {Row[]} rows @param {string} emptyMessage @param {boolean} [preservesScroll] */
  setRows(rows, emptyMessage, preservesScroll) {
    const [scrollTop, renderedRowCount] = preservesScroll ? [this.container.scrollTop, this.body.rows.length] : [0, 0];
    this.rows = rows;
    this.cursorIndex = -1;
    this.noteElement.textContent = rows.length ? "" : emptyMessage;
    this.table.setAttribute("aria-rowcount", String(rows.length + 1));
    this.body.replaceChildren();
    this.renderRows(Math.max(renderedRowCount, ROW_BATCH_SIZE));
    this.container.scrollTop = scrollTop;
    this.renderVisibleRows();
  }

  /** @param {number} count */
  renderRows(count) {
    for (let index = this.body.rows.length; index < Math.min(count, this.rows.length); index++) {
      const rowElement = addElement(this.body, "tr");
      rowElement.id = `${this.table.id}-${index}`;
      for (const { kind, renderCell } of this.columns)
        renderCell(addElement(rowElement, "td", "", kind), this.rows[index]);
      this.actions.decorateRow?.(rowElement, this.rows[index]);
    }
  }

  renderVisibleRows() {
    const { container, body } = this;
    const isNearEnd = () =>
      container.clientHeight > 0 && container.scrollHeight - container.scrollTop - container.clientHeight < 200;
    while (body.rows.length < this.rows.length && isNearEnd()) this.renderRows(body.rows.length + ROW_BATCH_SIZE);
  }

  /** Selects the row at `index`, and scrolls it into view. @param {number} index Negative for none. */
  setCursor(index) {
    if (index === this.cursorIndex) return;
    this.body.rows[this.cursorIndex]?.removeAttribute("aria-selected");
    this.table.removeAttribute("aria-activedescendant");
    this.cursorIndex = index;
    if (index < 0) return;
    this.renderRows(index + ROW_BATCH_SIZE / 2);
    const rowElement = this.body.rows[index];
    rowElement.setAttribute("aria-selected", "true");
    this.table.setAttribute("aria-activedescendant", rowElement.id);
    const minScrollTop = rowElement.offsetTop + rowElement.offsetHeight - this.container.clientHeight;
    this.container.scrollTop = Math.min(
      Math.max(this.container.scrollTop, minScrollTop),
      rowElement.offsetTop - this.head.offsetHeight,
    );
  }
}
