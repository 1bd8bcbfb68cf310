// Drawing and adjusting spatial labels.

import { $ } from "./common.js";
import { ask, edit, enqueue, now, say, seek } from "./session.js";
import { redraw, sketch, views } from "./views.js";

const HINTS = {
  box: "Drag a box in a camera.",
  polygon: "Click each corner; Enter ends it.",
  polyline: "Click each point; Enter ends it.",
  keypoints: "Click each point (Shift: hidden, right click: out of view); Enter ends it.",
  cuboid: "Drag its footprint in the view from above; its height comes from the points.",
};
const GRAB_PX = 9;
let tool = null, category = "object", flags = [], drag = null;

const objects = () => now.episode.ontology.objects ?? {};
const everyLabel = () => views.flatMap((view) => view.labels.filter((label) => !label.attributes.cuboid));
export const chosenLabel = () => everyLabel().find((label) => label.id === now.label);
export const isDrawing = () => tool !== null;
const stride = (label) => (label.shape === "keypoints" ? 3 : 2);

function needed() {
  if (chosenLabel()) return chosenLabel();
  throw new Error("Choose a label first: click it, or press Tab.");
}

export function putDown() {
  [tool, flags, sketch.view, sketch.points] = [null, [], null, []];
  for (const button of $("tools").children) button.classList.remove("on");
  redraw();
}

export async function pickUp(shape) {
  putDown();
  const named = await ask(`Class of the ${shape}`, Object.keys(objects()), category);
  if (!named) return;
  [tool, category, now.label] = [shape, named, null];
  $("tools").querySelector(`[name=${shape}]`).classList.add("on");
  hint();
}

function hint() {
  const next = tool === "keypoints" && objects()[category]?.keypoints?.[flags.length];
  say((next ? `Next: ${next}. ` : "") + HINTS[tool]);
}

export async function finish() {
  const { view, points } = sketch;
  const [shape, marks] = [tool, flags];
  const count = objects()[category]?.keypoints?.length ?? points.length;
  putDown();
  if (!view) return;
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const box = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  const triples = () => Array.from({ length: count }, (_, index) => (marks[index] ? [...points[index], marks[index]] : [0, 0, 0])).flat();
  const values = shape === "box" ? box : shape === "cuboid" ? cuboidOver(box, view.data) : shape === "keypoints" ? triples() : points.flat();
  const track = `${category}-${Math.random().toString(36).slice(2, 6)}`;
  await edit([{ op: "add", kind: "label", shape, category, values, track, keyframe: true, start: now.time, topic: view.cloud ? "" : view.topic }]);
}

function cuboidOver([west, south, east, north], cloud) {
  const heights = cloud.filter((_, at) => at % 3 === 2 && cloud[at - 2] >= west && cloud[at - 2] <= east && cloud[at - 1] >= south && cloud[at - 1] <= north).sort();
  const low = heights[0] ?? 0;
  const tall = Math.max((heights.at(-1) ?? 0) - low, 0.02);
  return [(west + east) / 2, (south + north) / 2, low + tall / 2, 0, 0, 0, 1, east - west, north - south, tall];
}

/** Changes a label; one that lies between keyframes becomes a keyframe. */
function save(label, fields) {
  const { id, shape, topic, track, values, category } = label;
  const whole = { kind: "label", shape, topic, track, category, start: now.time, ...(label.png ? {} : { values }), ...fields };
  return edit([label.attributes.interpolated ? { ...whole, op: "add", keyframe: true } : { ...whole, op: "update", id }]);
}

function shifted(label, dx, dy) {
  const solid = label.shape === "cuboid";
  return label.values.map((value, index) => value + ((solid && index > 1 ? 0 : [dx, dy][index % stride(label)]) ?? 0));
}

export function nudge(dx, dy, resize) {
  const label = needed();
  const solid = label.shape === "cuboid";
  const [x, y] = solid ? [dx * 0.005, -dy * 0.005] : [dx, dy];
  const grown = { [solid ? 7 : 2]: x, [solid ? 8 : 3]: y };
  return save(label, { values: resize ? label.values.map((value, index) => value + (grown[index] ?? 0)) : shifted(label, x, y) });
}

/** Turns a cuboid about z, raises it, or makes it taller. */
export function reshape({ turn = 0, rise = 0, grow = 0 }) {
  const label = needed();
  if (label.shape !== "cuboid") throw new Error("That is for cuboids.");
  const [x, y, z, qx, qy, qz, qw, length, width, height] = label.values;
  const [s, c] = [Math.sin(turn / 2), Math.cos(turn / 2)];
  return save(label, { values: [x, y, z + rise + grow / 2, c * qx - s * qy, c * qy + s * qx, c * qz + s * qw, c * qw - s * qz, length, width, height + grow] });
}

let copied = null;
export const copyLabel = () => ((copied = needed()), say(`Copied ${copied.category}: move in time, and paste it as a keyframe.`));

export function pasteKeyframe() {
  if (!copied) throw new Error("Copy a label first.");
  return save({ ...copied, attributes: { interpolated: "yes" } }, {});
}

export async function renameLabel(field) {
  const label = needed();
  const choices = field === "track" ? everyLabel().map((other) => other.track) : Object.keys(objects());
  const text = await ask(field === "track" ? "Track" : "Class", choices, label[field]);
  if (text) await save(label, { [field]: text });
}

export async function linkPhrase() {
  const { track } = needed();
  const text = await ask(`The words of the instruction that mean ${track}`, [], now.notes.instruction);
  if (text) await edit([{ op: "add", kind: "tag", verb: "link", label: track, text, start: now.time }]);
}

export function deleteLabel() {
  const { id, topic, attributes } = needed();
  if (attributes.interpolated) throw new Error("This lies between keyframes: delete one of those.");
  return edit([{ op: "delete", kind: "label", id, topic, start: now.time }]);
}

export async function judgeProposal(accept) {
  const label = needed();
  const others = everyLabel().filter((other) => other.source === "model" && other !== label);
  await (accept ? save(label, {}) : deleteLabel());
  now.label = others[0]?.id;
  if (!others.length) nextProposal();
}

export function nextProposal() {
  const time = now.notes.proposals.find((at) => at > now.time + 0.001);
  if (time !== undefined) seek(time);
}

export function cycle(direction) {
  const labels = everyLabel().sort((a, b) => a.confidence - b.confidence + 2 * ((b.source === "model") - (a.source === "model")));
  const label = labels.at((labels.indexOf(chosenLabel()) + direction) % labels.length);
  now.label = label?.id;
  const phrase = now.notes.tags.findLast((tag) => tag.verb === "link" && tag.label === label?.track);
  if (label) say([label.category, label.track, phrase && `“${phrase.text}”`, label.source].filter(Boolean).join(" · "));
  redraw();
}

function grab(view, point) {
  const reach = GRAB_PX / view.place[2];
  const hits = view.labels.filter((label) => !label.attributes.cuboid).flatMap((label) => {
    const outline = (label.corners ?? label.strokes.flat());
    const [xs, ys] = [0, 1].map((axis) => outline.map((corner) => corner[axis]));
    const sides = [point[0] - Math.min(...xs), Math.max(...xs) - point[0], point[1] - Math.min(...ys), Math.max(...ys) - point[1]];
    return Math.min(...sides) > -reach ? [{ label, area: (sides[0] + sides[1] + reach) * (sides[2] + sides[3] + reach) }] : [];
  });
  const label = (hits.find((hit) => hit.label.id === now.label) ?? hits.sort((a, b) => a.area - b.area)[0])?.label;
  const pairs = !label || label.corners ? [] : label.shape === "box" ? [[0, 1], [2, 1], [2, 3], [0, 3]]
    : label.values.flatMap((_, index) => (index % stride(label) ? [] : [[index, index + 1]]));
  return { label, from: point, corner: pairs.find(([x, y]) => Math.hypot(label.values[x] - point[0], label.values[y] - point[1]) < reach) };
}

function dragged({ label, from, corner }, to) {
  if (!corner) return shifted(label, to[0] - from[0], to[1] - from[1]);
  const values = label.values.with(corner[0], to[0]).with(corner[1], to[1]);
  const [a, b, c, d] = values;
  return label.shape === "box" ? [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)] : values;
}

sketch.onCreate = (view) => {
  const { canvas } = view;
  canvas.oncontextmenu = (event) => tool && event.preventDefault();
  canvas.onpointerdown = (event) => {
    const point = view.fromScreen(event);
    canvas.setPointerCapture(event.pointerId);
    if (!tool) {
      drag = grab(view, point);
      now.label = drag.label?.id;
    } else if (!!view.cloud !== (tool === "cuboid") || (sketch.view ?? view) !== view) {
      hint();
    } else {
      [sketch.view, drag] = [view, ["box", "cuboid"].includes(tool) ? { from: point } : null];
      sketch.points.push(point);
      flags.push(event.button === 2 ? 0 : event.shiftKey ? 1 : 2);
      hint();
      if (tool === "keypoints" && flags.length === objects()[category]?.keypoints?.length) enqueue(finish);
    }
    redraw();
  };
  canvas.onpointermove = (event) => {
    if (!drag || !(tool || drag.label) || drag.label?.png) return;
    const [from, to] = [drag.from, (drag.to = view.fromScreen(event))];
    const outline = !tool && (drag.label.corners ? [0, 2, 6, 4, 0].map((i) => drag.label.corners[i]) : drag.label.strokes.flat());
    const moves = ([x, y]) => !drag.corner || (x === drag.label.values[drag.corner[0]] && y === drag.label.values[drag.corner[1]]);
    sketch.view = view;
    sketch.points = tool ? [from, [to[0], from[1]], to, [from[0], to[1]], from]
      : outline.map((point) => (moves(point) ? [point[0] + to[0] - from[0], point[1] + to[1] - from[1]] : point));
    view.draw();
  };
  canvas.onpointerup = () => {
    const done = drag;
    drag = null;
    if (done && tool) enqueue(done.to ? finish : putDown);
    else if (done?.to && done.label) enqueue(() => (putDown(), save(done.label, { values: dragged(done, done.to) })));
  };
  canvas.onwheel = (event) => {
    if (!view.cloud) return;
    event.preventDefault();
    const [point, factor] = [view.fromScreen(event), 0.998 ** event.deltaY];
    const centre = view.fromScreen({ offsetX: canvas.clientWidth / 2, offsetY: canvas.clientHeight / 2 });
    view.centre = point.map((value, axis) => value + (centre[axis] - value) / factor);
    view.zoom = (view.zoom ?? 0.95) * factor;
    view.draw();
  };
};
