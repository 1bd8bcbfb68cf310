// Plots and tracks on one canvas: drawing, scrubbing, zooming and dragging.

import {
  $,
  block,
  clamp,
  clock,
  eventColour,
  INK,
  plot,
  present,
  surface,
  verticalLine,
  write,
} from "./common.js";
import { enqueue, on, seek, state } from "./session.js";
import {
  clipTrack,
  describe,
  endOf,
  moveEdge,
  nearestEdge,
  selected,
  snapped,
  timeOfEdge,
  titleOf,
  tracks,
} from "./tracks.js";

// Sizes are in CSS pixels.
const GUTTER = 104;
const RULER_HEIGHT = 20;
const ROW_HEIGHT = 24;
const GRAB_REACH = 7;
const SNAP_REACH = 10;
const LEAST_ITEM_SPACING = 4;
const LEAST_TICK_SPACING = 70;
const TICK_STEPS_S = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 600];
const SHORTEST_SPAN_S = 0.25;

const canvas = $("timeline");
/** The first and last time shown. */
let span = [0, 1];
let canvasWidth = 0;
let tracksTop = 0;
let trackCount = 0;
/**
 * The ruler and the plots change only with the zoom, so they are kept.
 * @type {OffscreenCanvas | null}
 */
let background = null;
/**
 * Where the pointer went down, any edge that it holds, and the time that edge is dragged to.
 * @type {{x: number, held?: {item: Item, edge: Edge}, to?: number} | null}
 */
let drag = null;

const plotWidth = () => canvasWidth - GUTTER - 8;
const pixelsPerSecond = () => plotWidth() / (span[1] - span[0]);
/** @param {number} time */
const xOf = (time) => GUTTER + (time - span[0]) * pixelsPerSecond();
/** @param {number} x */
const timeOf = (x) => span[0] + (x - GUTTER) / pixelsPerSecond();

/**
 * Scales the span about a time, and then shifts it by a share of its length.
 * @param {number} factor
 */
export function zoom(factor, about = state.time, shift = 0) {
  const { duration } = state.episode;
  const oldLength = span[1] - span[0];
  const length = clamp(oldLength * factor, SHORTEST_SPAN_S, duration);
  const wantedStart = about - ((about - span[0]) * length) / oldLength + shift * length;
  const start = clamp(wantedStart, 0, duration - length);
  span = [start, start + length];
  background = null;
  draw();
}

function signals() {
  const arms = Object.entries(state.episode.arms);
  return arms.flatMap(([arm, seriesByName]) =>
    Object.entries(seriesByName).flatMap(([name, series]) => {
      if (!series) return [];
      const isForce = name === "force";
      const height = (isForce ? 96 : 40) / Math.sqrt(arms.length);
      return { series, name: arms.length > 1 ? `${arm} ${name}` : name, isForce, height };
    }),
  );
}

function draw() {
  if (!state.notes) return;
  const rows = tracks();
  tracksTop = RULER_HEIGHT + signals().reduce((sum, signal) => sum + signal.height, 0);
  canvas.style.height = `${tracksTop + rows.length * ROW_HEIGHT + 6}px`;
  const { pen, width, height } = surface(canvas);
  canvasWidth = width;
  background ??= drawBackground(pen, width, height);
  pen.drawImage(background, 0, 0, width, background.height / devicePixelRatio);
  drawTrackNames(pen, rows);
  pen.beginPath();
  pen.rect(GUTTER - 5, 0, width, height);
  pen.clip();
  drawIncidents(pen);
  const chosen = selected();
  for (const [index, row] of rows.entries())
    drawTrack(pen, row, tracksTop + index * ROW_HEIGHT, chosen);
  shadeTrimmed(pen, clipTrack().items, height);
  for (const time of state.notes.proposals)
    verticalLine(pen, xOf(time), RULER_HEIGHT - 5, RULER_HEIGHT, "#c792ff", 2);
  if (drag?.to !== undefined) verticalLine(pen, xOf(drag.to), 0, height, INK.amber, 2);
  verticalLine(pen, xOf(state.time), 0, height, INK.text, 1.5);
}

/**
 * Returns a picture of the ruler and the plots.
 * @param {Pen} pen
 * @param {number} width
 * @param {number} height
 */
function drawBackground(pen, width, height) {
  const step =
    TICK_STEPS_S.find((seconds) => seconds * pixelsPerSecond() > LEAST_TICK_SPACING) ?? 3600;
  for (let tick = Math.ceil(span[0] / step); tick * step <= span[1]; tick++) {
    const x = xOf(tick * step);
    verticalLine(pen, x, 4, height, INK.line, 0.6);
    // `clock` rounds down, and the product may fall just short of a round number.
    write(pen, clock(tick * step + 1e-9, step < 1 ? 2 : 0), x + 4, 11, INK.dim);
  }
  let top = RULER_HEIGHT;
  for (const signal of signals()) {
    const range = plot(pen, signal.series, signal.isForce, span, xOf, top, signal.height);
    const middle = top + signal.height / 2;
    pen.clearRect(0, top, GUTTER, signal.height);
    write(pen, signal.name, 10, range ? middle - 7 : middle, INK.dim, GUTTER - 14);
    write(pen, range, 10, middle + 8, INK.dim);
    top += signal.height;
  }
  const picture = new OffscreenCanvas(canvas.width, canvas.height);
  picture.getContext("2d")?.drawImage(canvas, 0, 0);
  pen.clearRect(0, 0, width, height);
  return picture;
}

/**
 * @param {Pen} pen
 * @param {Track[]} rows
 */
function drawTrackNames(pen, rows) {
  rows.forEach(({ name }, index) => {
    const top = tracksTop + index * ROW_HEIGHT;
    const isChosen = index === state.track;
    if (isChosen) {
      pen.fillStyle = "#5aa2ff1c";
      pen.fillRect(0, top, canvasWidth, ROW_HEIGHT);
    }
    write(pen, name, 10, top + ROW_HEIGHT / 2, isChosen ? INK.blue : INK.dim, GUTTER - 14);
  });
}

/** @param {Pen} pen */
function drawIncidents(pen) {
  for (const { start, end, text } of state.episode.incidents) {
    pen.fillStyle = "#f0564f22";
    pen.fillRect(xOf(start), RULER_HEIGHT, xOf(end) - xOf(start), tracksTop - RULER_HEIGHT);
    write(pen, text, Math.max(xOf(start), GUTTER) + 4, RULER_HEIGHT + 10, "#f0564f");
  }
}

/**
 * @param {Pen} pen
 * @param {Track} track
 * @param {number} top
 * @param {Item} [chosen]
 */
function drawTrack(pen, { kind, items, tier }, top, chosen) {
  if (tier === "clip" && !items.length)
    block(pen, xOf(0), xOf(state.episode.duration), top, ROW_HEIGHT, "all", "#232c39");
  const visibleCount = items.filter(({ start }) => span[0] <= start && start <= span[1]).length;
  const isSparse = visibleCount * 2 * LEAST_ITEM_SPACING < plotWidth();
  /** @type {Map<string, number>} */
  const lastDrawnAt = new Map();
  items.forEach((item, index) => {
    // The name of an event or a tag may reach into the span from a few seconds before it.
    if (item.start > span[1] || (item.end ?? item.start + 5) < span[0]) return;
    const isChosen = item.id === chosen?.id;
    const title = titleOf(item);
    const right = xOf(endOf(item));
    // A long episode has many items to a pixel, so those close to one of their kind are skipped.
    if (!isChosen && right - (lastDrawnAt.get(title) ?? -Infinity) < LEAST_ITEM_SPACING) return;
    lastDrawnAt.set(title, right);
    if (kind === "segment") {
      drawSegment(pen, item, index, top, isChosen);
      return;
    }
    const isEvent = kind === "event";
    const x = xOf(item.start);
    const colour = isEvent ? eventColour(title) : INK.blue;
    if (isEvent && isSparse) verticalLine(pen, x, RULER_HEIGHT, tracksTop, `${colour}70`);
    verticalLine(
      pen,
      x,
      top + 3,
      top + ROW_HEIGHT - 3,
      isChosen ? INK.text : colour,
      isChosen ? 5 : 3,
    );
    // Events often coincide, so their names take turns on two lines.
    const nextOnLine = items[index + (isEvent ? 2 : 1)];
    const y = isEvent ? top + 6 + (index % 2) * 12 : top + ROW_HEIGHT / 2;
    write(pen, title, x + 6, y, colour, xOf(nextOnLine?.start ?? span[1]) - x - 9);
  });
}

/**
 * @param {Pen} pen
 * @param {Item} segment
 * @param {number} index
 * @param {number} top
 * @param {boolean} isChosen
 */
function drawSegment(pen, segment, index, top, isChosen) {
  const left = Math.max(xOf(segment.start), GUTTER);
  const right = xOf(endOf(segment));
  const title = titleOf(segment);
  if (segment.tier === "clip") {
    const outcome = state.notes.clips[index]?.outcome?.result;
    const text = present([title || `part ${index + 1}`, outcome]).join(": ");
    block(pen, left, right, top, ROW_HEIGHT, text, "#2f5f4a");
  } else {
    block(pen, left, right, top, ROW_HEIGHT, segment.known ? title : `${title} ?`);
  }
  if (isChosen) {
    pen.strokeStyle = INK.text;
    pen.lineWidth = 1.5;
    pen.stroke();
  }
}

/**
 * Darkens what lies outside the clips.
 * @param {Pen} pen
 * @param {Item[]} clips
 * @param {number} height
 */
function shadeTrimmed(pen, clips, height) {
  if (!clips.length) return;
  const edges = [0, ...clips.flatMap((clip) => [clip.start, endOf(clip)]), state.episode.duration];
  pen.fillStyle = "#0e1218b0";
  for (let index = 0; index < edges.length; index += 2) {
    pen.fillRect(xOf(edges[index]), 0, xOf(edges[index + 1]) - xOf(edges[index]), height);
  }
}

/** @param {PointerEvent} event */
const trackIndexAt = (event) => Math.floor((event.offsetY - tracksTop) / ROW_HEIGHT);

/** @param {PointerEvent} event */
function edgeAt(event) {
  const nearest = nearestEdge(tracks()[trackIndexAt(event)]?.items ?? [], timeOf(event.offsetX));
  return nearest && nearest.distance * pixelsPerSecond() < GRAB_REACH ? nearest : undefined;
}

canvas.onpointerdown = (event) => {
  if (!state.notes) return;
  canvas.setPointerCapture(event.pointerId);
  const held = edgeAt(event);
  drag = { x: event.offsetX, held };
  if (tracks()[trackIndexAt(event)]) state.track = trackIndexAt(event);
  seek(held ? timeOfEdge(held.item, held.edge) : timeOf(event.offsetX));
  state.item = held?.item.id;
  draw();
  const item = selected();
  if (item) describe(item);
};
canvas.onpointermove = (event) => {
  if (!drag) {
    canvas.style.cursor = state.notes && edgeAt(event) ? "ew-resize" : "";
    return;
  }
  const time = timeOf(event.offsetX);
  if (drag.held && Math.abs(event.offsetX - drag.x) > 3) {
    const snaps = drag.held.item.tier && !event.altKey;
    drag.to = snaps ? snapped(time, SNAP_REACH / pixelsPerSecond()) : time;
  }
  seek(drag.to ?? time);
};
canvas.onpointerup = () => {
  const { held, to } = drag ?? {};
  drag = null;
  if (held && to !== undefined) enqueue(() => moveEdge(held.item, held.edge, to).finally(draw));
};
canvas.onwheel = (event) => {
  event.preventDefault();
  if (state.notes) zoom(1.0015 ** event.deltaY, timeOf(event.offsetX), event.deltaX / plotWidth());
};
addEventListener("resize", () => {
  if (state.notes) zoom(1);
});
on("open", () => {
  span = [0, state.episode.duration];
  background = null;
});
on("notes", () => {
  if (tracks().length !== trackCount) background = null;
  trackCount = tracks().length;
  draw();
});
on("seek", () => {
  state.item = null;
  if (span[0] <= state.time && state.time <= span[1]) {
    draw();
  } else {
    // Scroll until the playhead is a fifth of the way across.
    zoom(1, span[0], (state.time - span[0]) / (span[1] - span[0]) - 0.2);
  }
});
