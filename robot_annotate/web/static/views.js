// The cameras and the LiDAR at the playhead, with the labels on them.

import {
  $,
  arrange,
  clamp,
  el,
  fit,
  INK,
  indexAtOrBefore,
  stroke,
  surface,
  write,
} from "./common.js";
import { api, on, Refusal, say, showError, state } from "./session.js";

/** A sensor whose nearest message is further than this from the playhead says so. */
const STALE_S = 0.3;
const HEIGHT_SHADES = 16;

/** @type {View[]} */
export const views = [];
/** The outline that is being drawn or dragged, and the view that it is in. */
export const sketch = {
  view: /** @type {View | null} */ (null),
  points: /** @type {Point[]} */ ([]),
};
/**
 * By camera, and under "" for the view from above.
 * @type {Record<string, Label[]>}
 */
let labels = {};

/**
 * Wraps a request so that only one is in flight. Calls made meanwhile become one more, after it.
 * @param {() => Promise<void>} request
 */
function oneAtATime(request) {
  let isBusy = false;
  let isWantedAgain = false;
  return async function run() {
    isWantedAgain = isBusy;
    if (isBusy) return;
    isBusy = true;
    await request().catch(showError);
    isBusy = false;
    if (isWantedAgain) run();
  };
}

/**
 * The lines that draw a label. Seen from above, a cuboid is its footprint.
 * @param {Label} label
 */
export function pathsOf({ corners, strokes }) {
  return corners ? [[0, 2, 6, 4, 0].map((index) => corners[index])] : strokes;
}

/** One camera, or one cloud seen from above with x to the right. */
export class View {
  /** @type {ImageBitmap | null} */
  image = null;
  /** A cloud's points as x, y, z, x, y, z... */
  points = new Float32Array();
  /** The place in time of the message that is shown. */
  row = -1;
  /** The left, top and scale that take the sensor's coordinates to the canvas. */
  placement = [0, 0, 1];
  zoom = 0.95;
  /** @type {Point | null} */
  centre = null;
  /**
   * The first cloud's range in x, y and z, kept so that the view holds still.
   * @type {number[][] | null}
   */
  extent = null;

  /** @param {Sensor} sensor */
  constructor(sensor) {
    this.sensor = sensor;
    this.isCloud = Boolean(sensor.cloud);
    this.key = state.key;
    this.canvas = el("canvas");
    this.caption = el("figcaption", { className: "cut" }, sensor.topic);
    this.notice = el("p", { className: "notice" });
    const parts = [this.canvas, this.notice, this.caption];
    this.figure = el("figure", { title: "Double click to enlarge" }, ...parts);
    this.figure.ondblclick = () => {
      if (sketch.view) return;
      this.figure.classList.toggle("alone");
      redraw();
    };
    this.load = oneAtATime(() => this.loadNearest());
  }

  /** The topic that this view's labels are stored under. */
  get labelTopic() {
    return this.isCloud ? "" : this.sensor.topic;
  }

  get labels() {
    return labels[this.labelTopic] ?? [];
  }

  async loadNearest() {
    const { times, topic } = this.sensor;
    const before = Math.max(indexAtOrBefore(times, state.time), 0);
    const row = times[before + 1] - state.time < state.time - times[before] ? before + 1 : before;
    const offset = times[row] - state.time;
    this.caption.textContent =
      Math.abs(offset) > STALE_S ? `${topic} (${offset.toFixed(1)} s off)` : topic;
    if (row === this.row) return;
    const query = { key: this.key, topic, row };
    const shown = this.image;
    try {
      const response = await api(this.isCloud ? "cloud" : "image", query);
      if (this.isCloud) this.points = new Float32Array(await response.arrayBuffer());
      else this.image = await createImageBitmap(await response.blob());
      this.notice.textContent = "";
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // The picture before must not pass for this one.
      this.image = null;
      this.points = new Float32Array();
      this.notice.textContent = `Bad frame: ${error.message}`;
    }
    shown?.close();
    this.row = row;
    this.draw();
    this.canvas.dataset.row = String(row);
  }

  /** @param {Point} point */
  toScreen([x, y]) {
    const [left, top, scale] = this.placement;
    if (this.isCloud) return [left + x * scale, top - y * scale];
    return [left + (x + 0.5) * scale, top + (y + 0.5) * scale]; // whole numbers are pixel centres
  }

  /** @param {{offsetX: number, offsetY: number}} position */
  fromScreen({ offsetX, offsetY }) {
    const [left, top, scale] = this.placement;
    const x = (offsetX - left) / scale;
    const y = (offsetY - top) / scale;
    return this.isCloud ? [x, -y] : [x - 0.5, y - 0.5];
  }

  draw() {
    const { pen, width, height } = surface(this.canvas);
    if (!this.isCloud) this.placement = fit(pen, this.image, width, height, this.sensor.size);
    else if (this.points.length) this.drawCloud(pen, width, height);
    for (const label of this.labels) this.drawLabel(pen, label, width, height);
    if (sketch.view === this) this.drawPath(pen, sketch.points, INK.amber, 2, true);
  }

  /**
   * The range of the points along an axis, less 2% at each end.
   * @param {number} axis
   */
  rangeAlong(axis) {
    const sorted = this.points.filter((_, index) => index % 3 === axis).sort();
    return [0.02, 0.98].map((share) => sorted[Math.floor(share * (sorted.length - 1))]);
  }

  /**
   * @param {Pen} pen
   * @param {number} width
   * @param {number} height
   */
  drawCloud(pen, width, height) {
    this.extent ??= [0, 1, 2].map((axis) => this.rangeAlong(axis));
    const [[west, east], [south, north], [low, high]] = this.extent;
    const scale =
      Math.min(width / (east - west + 0.05), height / (north - south + 0.05)) * this.zoom;
    const [centreX, centreY] = this.centre ?? [(west + east) / 2, (south + north) / 2];
    this.placement = [width / 2 - centreX * scale, height / 2 + centreY * scale, scale];
    const shades = Array.from({ length: HEIGHT_SHADES }, () => new Path2D());
    for (let at = 0; at < this.points.length; at += 3) {
      const share = (this.points[at + 2] - low) / (high - low + 1e-3);
      const shade = clamp(Math.floor(share * HEIGHT_SHADES), 0, HEIGHT_SHADES - 1);
      const [x, y] = this.toScreen([this.points[at], this.points[at + 1]]);
      shades[shade].rect(x, y, 2, 2);
    }
    shades.forEach((path, shade) => {
      pen.fillStyle = `hsl(${225 - shade * 12} 80% ${48 + shade}%)`;
      pen.fill(path);
    });
  }

  /**
   * @param {Pen} pen
   * @param {Point[]} path
   * @param {string} colour
   * @param {number} width
   * @param {boolean} withDots
   */
  drawPath(pen, path, colour, width, withDots) {
    const points = path.map((point) => this.toScreen(point));
    stroke(pen, points, colour, width);
    if (!withDots && points.length !== 1) return;
    pen.fillStyle = colour;
    pen.strokeStyle = "#000";
    pen.lineWidth = 1;
    for (const [x, y] of points) {
      pen.beginPath();
      pen.arc(x, y, 2 + width, 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
  }

  /**
   * @param {Pen} pen
   * @param {Label} label
   * @param {number} width
   * @param {number} height
   */
  drawLabel(pen, label, width, height) {
    const isChosen = state.label
      ? [label.id, label.attributes.cuboid].includes(state.label)
      : false;
    const paths = pathsOf(label);
    if (label.picture?.complete) fit(pen, label.picture, width, height);
    pen.setLineDash(label.source === "model" ? [6, 4] : []);
    if (!label.png || isChosen) {
      for (const path of paths)
        this.drawPath(pen, path, label.colour, isChosen ? 3 : 1.5, isChosen);
    }
    if (!paths.length || (label.source === "detector" && !isChosen)) return;
    const onScreen = paths.flat().map((point) => this.toScreen(point));
    const [x, y] = onScreen.reduce((highest, point) => (point[1] < highest[1] ? point : highest));
    const mark = label.keyframe ? "◆ " : "";
    const confidence = label.source === "model" ? ` ${label.confidence.toFixed(2)}` : "";
    const text = mark + label.category + confidence;
    pen.fillStyle = "#000b";
    pen.fillRect(x, Math.max(y - 18, 0), pen.measureText(text).width + 8, 16);
    write(pen, text, x + 4, Math.max(y - 10, 8), label.colour);
  }
}

export function redraw() {
  for (const view of views) view.draw();
}

const loadLabels = oneAtATime(async () => {
  const { key } = state;
  const response = await api("labels", { time: state.time });
  const found = await response.json();
  if (key !== state.key) return;
  labels = found.labels;
  const everyLabel = Object.values(labels).flat();
  for (const label of everyLabel) {
    if (label.png)
      label.picture = el("img", { src: `data:image/png;base64,${label.png}`, onload: redraw });
  }
  if (found.problems.length && !$("message").textContent) say(found.problems[0], "warn");
  redraw();
  $("views").dataset.labels = everyLabel.map((label) => label.category).join();
});

on("open", () => {
  labels = {};
  views.length = 0;
  views.push(...state.episode.sensors.map((sensor) => new View(sensor)));
  $("views").replaceChildren(...views.map((view) => view.figure));
  arrange($("views"));
});
on("seek", async () => {
  // Images come first, since they are what the reviewer looks at.
  await Promise.all(views.filter((view) => !view.isCloud).map((view) => view.load()));
  for (const view of views) {
    if (view.isCloud) view.load();
  }
  loadLabels();
});
on("notes", loadLabels);
new ResizeObserver(() => {
  arrange($("views"));
  redraw();
}).observe($("views"));
