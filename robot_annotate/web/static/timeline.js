// Plots and tracks on one canvas: drawing, scrubbing, zooming and dragging.

import { $, INK, block, clock, eventColour, plot, stroke, surface, write } from "./common.js";
import { enqueue, now, on, say, seek } from "./session.js";
import { moveEdge, selected, snapped, titleOf, tracks } from "./tracks.js";

const [GUTTER, RULER, ROW, GRAB, CROWDED] = [104, 20, 24, 7, 4];
const canvas = $("timeline");
let span = [0, 1], drag = null, tracksTop = 0, plots = null, wide = 0;

const room = () => wide - GUTTER - 8;
const xOf = (time) => GUTTER + ((time - span[0]) / (span[1] - span[0])) * room();
const timeOf = (x) => span[0] + ((x - GUTTER) / room()) * (span[1] - span[0]);

export function zoom(factor, about = now.time, shift = 0) {
  const length = Math.min(Math.max((span[1] - span[0]) * factor, 0.25), now.episode.duration);
  const start = about - ((about - span[0]) * length) / (span[1] - span[0]) + shift * length;
  const from = Math.min(Math.max(start, 0), now.episode.duration - length);
  [span, plots] = [[from, from + length], null];
  draw();
}

function signals() {
  const arms = Object.entries(now.episode.arms);
  return arms.flatMap(([arm, own]) => Object.entries(own).filter(([, data]) => data).map(([name, data]) =>
    ({ data, name: arms.length > 1 ? `${arm} ${name}` : name, isForce: name === "force", height: (name === "force" ? 96 : 40) / Math.sqrt(arms.length) })));
}

function draw() {
  if (!now.notes) return;
  const rows = tracks();
  tracksTop = RULER + signals().reduce((sum, signal) => sum + signal.height, 0);
  canvas.style.height = `${tracksTop + rows.length * ROW + 6}px`;
  const { pen, width, height } = surface(canvas);
  wide = width;
  plots ??= drawPlots(pen, width, height);
  pen.drawImage(plots, 0, 0, width, plots.height / devicePixelRatio);
  rows.forEach((row, index) => {
    const top = tracksTop + index * ROW;
    if (index === now.track) Object.assign(pen, { fillStyle: "#5aa2ff1c" }).fillRect(0, top, width, ROW);
    write(pen, row.name, 10, top + ROW / 2, index === now.track ? INK.blue : INK.dim, GUTTER - 14);
  });
  pen.beginPath();
  pen.rect(GUTTER - 5, 0, width, height);
  pen.clip();
  for (const { start, end, text } of now.episode.incidents) {
    Object.assign(pen, { fillStyle: "#f0564f22" }).fillRect(xOf(start), RULER, xOf(end) - xOf(start), tracksTop - RULER);
    write(pen, text, Math.max(xOf(start), GUTTER) + 4, RULER + 10, "#f0564f");
  }
  const chosen = selected();
  rows.forEach((row, index) => drawTrack(pen, row, tracksTop + index * ROW, chosen));
  shadeTrimmed(pen, rows.at(-1).items, height);
  for (const time of now.notes.proposals) stroke(pen, [[xOf(time), RULER - 5], [xOf(time), RULER]], "#c792ff", 2);
  if (drag?.to !== undefined) stroke(pen, [[xOf(drag.to), 0], [xOf(drag.to), height]], INK.amber, 2);
  stroke(pen, [[xOf(now.time), 0], [xOf(now.time), height]], INK.text, 1.5);
}

/** They change only with the zoom, so they are kept as a picture. */
function drawPlots(pen, width, height) {
  const every = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 600].find((step) => xOf(span[0] + step) - GUTTER > 70) ?? 3600;
  for (let tick = Math.ceil(span[0] / every); tick * every <= span[1]; tick++) {
    const x = xOf(tick * every);
    stroke(pen, [[x, 4], [x, height]], INK.line, 0.6);
    write(pen, clock(tick * every + 1e-9, every < 1 ? 2 : 0), x + 4, 11, INK.dim);
  }
  let top = RULER;
  for (const { data, name, isForce, height: tall } of signals()) {
    const range = plot(pen, data, isForce, span, xOf, top, tall);
    pen.clearRect(0, top, GUTTER, tall);
    write(pen, name, 10, top + tall / 2 - 7 * isForce, INK.dim, GUTTER - 14);
    write(pen, range, 10, top + tall / 2 + 8, INK.dim);
    top += tall;
  }
  const picture = new OffscreenCanvas(canvas.width, canvas.height);
  picture.getContext("2d").drawImage(canvas, 0, 0);
  pen.clearRect(0, 0, width, height);
  return picture;
}

function drawTrack(pen, { kind, items, tier }, top, chosen) {
  if (tier === "clip" && !items.length) block(pen, xOf(0), xOf(now.episode.duration), top, ROW, "all", "#232c39");
  const [scale, drawn] = [room() / (span[1] - span[0]), new Map()];
  const isSparse = items.filter(({ start }) => span[0] <= start && start <= span[1]).length * 2 * CROWDED < room();
  items.forEach((item, index) => {
    if (item.start > span[1] || (item.end ?? item.start + 5) < span[0]) return;
    // A long episode has many to a pixel: of each kind, one in every few pixels will do.
    const [isChosen, reach] = [item.id === chosen?.id, (item.end ?? item.start) * scale];
    if (!isChosen && reach - drawn.get(titleOf(item)) < CROWDED) return;
    drawn.set(titleOf(item), reach);
    const left = xOf(item.start);
    if (kind === "segment") {
      const outcome = tier === "clip" && now.notes.clips[index]?.outcome?.result;
      const title = tier === "clip" ? [item.label || `part ${index + 1}`, outcome].filter(Boolean).join(": ") : item.label + (item.known ? "" : " ?");
      block(pen, Math.max(left, GUTTER), xOf(item.end), top, ROW, title, tier === "clip" ? "#2f5f4a" : undefined);
      if (isChosen) Object.assign(pen, { strokeStyle: INK.text, lineWidth: 1.5 }).stroke();
      return;
    }
    const colour = kind === "event" ? eventColour(item.type) : INK.blue;
    if (kind === "event" && isSparse) stroke(pen, [[left, RULER], [left, tracksTop]], `${colour}70`);
    stroke(pen, [[left, top + 3], [left, top + ROW - 3]], isChosen ? INK.text : colour, isChosen ? 5 : 3);
    // Events often coincide, so their names take turns on two lines.
    const [next, y] = kind === "event" ? [items[index + 2], top + 6 + (index % 2) * 12] : [items[index + 1], top + ROW / 2];
    write(pen, titleOf(item), left + 6, y, colour, xOf(next?.start ?? span[1]) - left - 9);
  });
}

function shadeTrimmed(pen, clips, height) {
  const edges = [0, ...clips.flatMap((clip) => [clip.start, clip.end]), now.episode.duration];
  pen.fillStyle = "#0e1218b0";
  for (let index = 0; clips.length && index < edges.length; index += 2) {
    pen.fillRect(xOf(edges[index]), 0, xOf(edges[index + 1]) - xOf(edges[index]), height);
  }
}

function pointedAt({ offsetX, offsetY }) {
  const index = Math.floor((offsetY - tracksTop) / ROW);
  const edges = (tracks()[index]?.items ?? []).flatMap((item) => ["start", "end"].map((edge) => ({ item, edge, apart: Math.abs(xOf(item[edge]) - offsetX) })));
  return { index, ...edges.filter(({ apart }) => apart < GRAB).sort((a, b) => a.apart - b.apart)[0] };
}

canvas.onpointerdown = (event) => {
  if (!now.notes) return;
  canvas.setPointerCapture(event.pointerId);
  drag = { ...pointedAt(event), x: event.offsetX };
  if (tracks()[drag.index]) now.track = drag.index;
  seek(drag.item ? drag.item[drag.edge] : timeOf(event.offsetX));
  now.item = drag.item?.id;
  draw();
  const item = selected();
  if (item) say([titleOf(item), item.brief, item.source].filter(Boolean).join(" · "));
};
canvas.onpointermove = (event) => {
  if (!drag) return void (canvas.style.cursor = now.notes && pointedAt(event).item ? "ew-resize" : "");
  const time = timeOf(event.offsetX);
  if (drag.item && Math.abs(event.offsetX - drag.x) > 3) {
    drag.to = drag.item.tier && !event.altKey ? snapped(time, timeOf(GUTTER + 10) - span[0]) : time;
  }
  seek(drag.to ?? time);
};
canvas.onpointerup = () => {
  const { item, edge, to } = drag ?? {};
  drag = null;
  if (to !== undefined) enqueue(() => moveEdge(item, edge, to).finally(draw));
};
canvas.onwheel = (event) => {
  event.preventDefault();
  if (now.notes) zoom(1.0015 ** event.deltaY, timeOf(event.offsetX), event.deltaX / room());
};
addEventListener("resize", () => now.notes && zoom(1));
on("open", () => ([span, plots] = [[0, now.episode.duration], null]));
on("notes", () => (canvas.dataset.rows === `${tracks().length}` || ([plots, canvas.dataset.rows] = [null, tracks().length]), draw()));
on("seek", () => {
  now.item = null;
  if (now.time < span[0] || now.time > span[1]) zoom(1, span[0], (now.time - span[0]) / (span[1] - span[0]) - 0.2);
  else draw();
});
