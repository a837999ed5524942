// The timeline's virtualized list of processes and threads. Only visible rows are in the DOM, since there may be
// thousands.
import { addElement, getElement, bindKeys } from "../components/dom.js";
/** @import {Profile} from "../model/profile.js" */
/** @import {Store} from "../store.js" */
/** @import {TrackPainter} from "./track_painter.js" */

/** @typedef {{name: string, id: string, tracks: number[], kind: string}} TrackRow */

const TRACK_HEIGHT = 26;
const VISIBLE_TRACK_COUNT = 5.5;

/**
 * A process gets a row only if it has several threads and is not the only process.
 * @param {Profile} profile
 * @returns {TrackRow[]}
 */
function createTrackRows({ data: { tracks } }) {
  /** @type {Map<number, number[]>} */
  const processes = new Map();
  tracks.forEach(([, , process], track) => processes.get(process)?.push(track) ?? processes.set(process, [track]));
  return [...processes.values()].flatMap((processTracks) => {
    const [, , , name, pid] = tracks[processTracks[0]];
    const hasRow = processTracks.length > 1 && processes.size > 1 && pid !== null;
    const threads = processTracks.map((track) => ({
      name: tracks[track][0],
      id: String(tracks[track][1] ?? ""),
      tracks: [track],
      kind: hasRow ? "member" : "thread",
    }));
    return hasRow ? [{ name, id: `PID ${pid}`, tracks: processTracks, kind: "process" }, ...threads] : threads;
  });
}

export class TrackList {
  /** @param {Store} store @param {() => void} redraw */
  constructor(store, redraw) {
    this.store = store;
    this.container = getElement("tracks");
    this.rows = createTrackRows(store.profile);
    this.cursorIndex = 0;
    this.content = addElement(this.container, "div");
    this.content.style.height = `${this.rows.length * TRACK_HEIGHT}px`;
    this.container.style.height = `${Math.min(this.rows.length, VISIBLE_TRACK_COUNT) * TRACK_HEIGHT}px`;
    this.container.addEventListener("scroll", redraw);
    /** @param {number} step */
    const moveCursor = (step) => {
      this.cursorIndex = Math.min(Math.max(this.cursorIndex + step, 0), this.rows.length - 1);
      const top = this.cursorIndex * TRACK_HEIGHT;
      this.container.scrollTop = Math.min(
        Math.max(this.container.scrollTop, top + TRACK_HEIGHT - this.container.clientHeight),
        top,
      );
      redraw();
    };
    const toggleCursorRow = () => this.toggleRow(this.cursorIndex);
    bindKeys(this.container, {
      ArrowDown: () => moveCursor(1),
      ArrowUp: () => moveCursor(-1),
      " ": toggleCursorRow,
      Enter: toggleCursorRow,
    });
  }

  /** @param {number} index */
  toggleRow(index) {
    const selectedTracks = new Set(this.store.state.threads);
    const { tracks } = this.rows[index];
    const wasSelected = tracks.every((track) => selectedTracks.has(track));
    for (const track of tracks) selectedTracks[wasSelected ? "delete" : "add"](track);
    this.cursorIndex = index;
    this.store.updateState({ threads: [...selectedTracks].sort((a, b) => a - b) });
  }

  /** @param {TrackPainter} painter @param {number} peak The highest rate of the selected threads together. */
  drawRows(painter, peak) {
    const { selection, state, profile } = this.store;
    const selectedTracks = new Set(state.threads);
    const firstIndex = Math.floor(this.container.scrollTop / TRACK_HEIGHT);
    const rows = this.rows.slice(firstIndex, firstIndex + Math.ceil(this.container.clientHeight / TRACK_HEIGHT) + 1);
    this.content.replaceChildren();
    rows.forEach(({ name, id, tracks, kind }, i) => {
      const isSelected = tracks.every((track) => selectedTracks.has(track));
      const rowElement = addElement(this.content, "div", "", `track ${kind}`);
      rowElement.id = `track-${firstIndex + i}`;
      rowElement.style.top = `${(firstIndex + i) * TRACK_HEIGHT}px`;
      rowElement.setAttribute("role", "option");
      rowElement.setAttribute("aria-selected", String(isSelected));
      rowElement.classList.toggle("current", firstIndex + i === this.cursorIndex);
      rowElement.classList.toggle(
        "unselected",
        selectedTracks.size > 0 && !tracks.some((track) => selectedTracks.has(track)),
      );
      const label = addElement(rowElement, "div", "", "track-label");
      label.title = `${name} ${id}`;
      addElement(label, "span", name);
      addElement(label, "span", id, "muted");
      label.addEventListener("click", () => this.toggleRow(firstIndex + i));
      // One thread uses at most one CPU, but a comparison merges the threads that have the same name.
      const isOneThread = selection.isTime && !profile.isComparison && kind !== "process" && id !== "";
      painter.paintTrack(
        addElement(rowElement, "canvas"),
        TRACK_HEIGHT - 1,
        painter.computeActivity(tracks),
        isOneThread ? 1 : peak,
        tracks,
      );
    });
    this.container.setAttribute("aria-activedescendant", `track-${this.cursorIndex}`);
  }
}
