// The cameras and the LiDAR at the playhead, with the labels on them.

import { $, INK, arrange, before, el, fit, stroke, surface, write } from "./common.js";
import { api, now, on, say } from "./session.js";

export const views = [];
export const sketch = { view: null, points: [], onCreate: () => {} };
let labels = {};

/** Keeps one request in flight, and then makes the newest one that was wanted meanwhile. */
function latest(work) {
  let [busy, again] = [false, false];
  return async function request() {
    if (busy) return void (again = true);
    [busy, again] = [true, false];
    await work().catch((error) => say(error.message, "failure"));
    busy = false;
    if (again) request();
  };
}

class View {
  constructor(sensor) {
    Object.assign(this, sensor, { key: now.key, canvas: el("canvas"), row: -1, data: null, place: [0, 0, 1] });
    this.caption = el("figcaption", { className: "cut" }, this.topic);
    this.figure = el("figure", {}, this.canvas, this.caption);
    this.load = latest(async () => {
      const first = Math.max(before(this.times, now.time), 0);
      const row = first + (this.times[first + 1] - now.time < now.time - this.times[first]);
      const off = this.times[row] - now.time;
      this.caption.textContent = this.topic + (Math.abs(off) > 0.3 ? ` (${off.toFixed(1)} s off)` : "");
      if (row === this.row) return;
      const response = await api(this.cloud ? "cloud" : "image", { key: this.key, topic: this.topic, row });
      const data = this.cloud ? new Float32Array(await response.arrayBuffer()) : await createImageBitmap(await response.blob());
      this.data?.close?.();
      Object.assign(this, { row, data });
      this.draw();
      this.canvas.dataset.row = row;
    });
    this.figure.title = "Double click to enlarge";
    this.figure.ondblclick = () => sketch.view || (this.figure.classList.toggle("alone"), redraw());
    sketch.onCreate(this);
  }

  get labels() {
    return labels[this.cloud ? "" : this.topic] ?? [];
  }

  /** A cloud is seen from above, with x to the right. */
  toScreen([x, y]) {
    const [left, top, scale] = this.place;
    return this.cloud ? [left + x * scale, top - y * scale] : [left + (x + 0.5) * scale, top + (y + 0.5) * scale];
  }

  fromScreen({ offsetX, offsetY }) {
    const [left, top, scale] = this.place;
    const [x, y] = [(offsetX - left) / scale, (offsetY - top) / scale];
    return this.cloud ? [x, -y] : [x - 0.5, y - 0.5];
  }

  draw() {
    const { pen, width, height } = surface(this.canvas);
    if (!this.cloud) this.place = fit(pen, this.data, width, height, this.size);
    else if (this.data?.length) this.drawCloud(pen, width, height);
    for (const label of this.labels) this.drawLabel(pen, label, width, height);
    if (sketch.view === this) this.drawPath(pen, sketch.points, INK.amber, 2, true);
  }

  drawCloud(pen, width, height) {
    const range = (axis) => {
      const sorted = this.data.filter((_, index) => index % 3 === axis).sort();
      return [0.02, 0.98].map((share) => sorted[Math.floor(share * (sorted.length - 1))]);
    };
    const [[west, east], [south, north], [low, high]] = (this.extent ??= [0, 1, 2].map(range));
    const scale = Math.min(width / (east - west + 0.05), height / (north - south + 0.05)) * (this.zoom ?? 0.95);
    const [x, y] = this.centre ?? [(west + east) / 2, (south + north) / 2];
    this.place = [width / 2 - x * scale, height / 2 + y * scale, scale];
    const shades = Array.from({ length: 16 }, () => new Path2D());
    for (let at = 0; at < this.data.length; at += 3) {
      const shade = Math.min(Math.max(Math.floor(((this.data[at + 2] - low) / (high - low + 1e-3)) * 16), 0), 15);
      shades[shade].rect(...this.toScreen([this.data[at], this.data[at + 1]]), 2, 2);
    }
    shades.forEach((path, shade) => Object.assign(pen, { fillStyle: `hsl(${225 - shade * 12} 80% ${48 + shade}%)` }).fill(path));
  }

  drawPath(pen, path, colour, width, dots) {
    const points = path.map((point) => this.toScreen(point));
    stroke(pen, points, colour, width);
    for (const [x, y] of dots || points.length === 1 ? points : []) {
      pen.beginPath();
      pen.arc(x, y, 2 + width, 0, 7);
      Object.assign(pen, { fillStyle: colour, strokeStyle: "#000", lineWidth: 1 }).fill();
      pen.stroke();
    }
  }

  drawLabel(pen, label, width, height) {
    const chosen = now.label && [label.id, label.attributes.cuboid].includes(now.label);
    const paths = label.corners ? [[0, 2, 6, 4, 0].map((corner) => label.corners[corner])] : label.strokes;
    if (label.picture?.complete) fit(pen, label.picture, width, height);
    pen.setLineDash(label.source === "model" ? [6, 4] : []);
    if (!label.png || chosen) paths.forEach((path) => this.drawPath(pen, path, label.colour, chosen ? 3 : 1.5, chosen));
    if (!paths.length || (label.source === "detector" && !chosen)) return;
    const [x, y] = this.toScreen(paths.flat().reduce((a, b) => ((this.cloud ? b[1] > a[1] : b[1] < a[1]) ? b : a)));
    const text = `${label.keyframe ? "◆ " : ""}${label.category}${label.source === "model" ? ` ${label.confidence.toFixed(2)}` : ""}`;
    Object.assign(pen, { fillStyle: "#000b" }).fillRect(x, Math.max(y - 18, 0), pen.measureText(text).width + 8, 16);
    write(pen, text, x + 4, Math.max(y - 10, 8), label.colour);
  }
}

export const redraw = () => views.forEach((view) => view.draw());

export const loadLabels = latest(async () => {
  const key = now.key;
  const found = await (await api("labels", { time: now.time })).json();
  if (key !== now.key) return;
  labels = found.labels;
  for (const label of Object.values(labels).flat()) {
    if (label.png) label.picture = el("img", { src: `data:image/png;base64,${label.png}`, onload: redraw });
  }
  if (found.problems.length && !$("message").textContent) say(found.problems[0], "warn");
  redraw();
  $("views").dataset.labels = Object.values(labels).flat().map((label) => label.category).join();
});

on("open", () => {
  labels = {};
  views.splice(0, Infinity, ...now.episode.sensors.map((sensor) => new View(sensor)));
  $("views").replaceChildren(...views.map((view) => view.figure));
});
on("seek", () => Promise.all(views.filter((view) => !view.cloud).map((view) => view.load())).then(() => {
  views.filter((view) => view.cloud).forEach((view) => view.load());
  loadLabels();
}));
on("notes", loadLabels);
new ResizeObserver(() => (arrange($("views")), redraw())).observe($("views"));
on("open", () => arrange($("views")));
