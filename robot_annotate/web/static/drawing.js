// Drawing and adjusting spatial labels.

import { $, present } from "./common.js";
import { ask, edit, enqueue, on, say, seek, state } from "./session.js";
import { pathsOf, redraw, sketch, views } from "./views.js";

/** @import { View } from "./views.js" */
/**
 * @typedef {object} Drag
 * @property {Point} from
 * @property {Point} [to] Unset until the pointer moves.
 * @property {Label} [label] The label that is held. There is none while a new one is drawn.
 * @property {number[]} [corner] Where, in the label's values, the held corner's x and y are.
 */

/** @type {Record<string, string>} */
const HINTS = {
  box: "Drag a box in a camera.",
  polygon: "Click each corner; Enter ends it.",
  polyline: "Click each point; Enter ends it.",
  keypoints: "Click each point (Shift: hidden, right click: out of view); Enter ends it.",
  cuboid: "Drag its footprint in the view from above; its height comes from the points.",
};
const GRAB_PX = 9;
const CUBOID_NUDGE_M = 0.005;
const LEAST_CUBOID_HEIGHT_M = 0.02;
/** A keypoint's visibility, as COCO numbers it. */
const VISIBILITY = { outOfView: 0, hidden: 1, visible: 2 };

/**
 * The shape that is being drawn.
 * @type {string | null}
 */
let tool = null;
let category = "object";
/**
 * One for each point of the sketch.
 * @type {number[]}
 */
let visibilities = [];
/** @type {Drag | null} */
let drag = null;
/** @type {Label | null} */
let copied = null;

const objects = () => state.episode.ontology.objects ?? {};
const keypointNames = () => objects()[category]?.keypoints;
/**
 * A cuboid's projection into a camera is edited through the cuboid.
 * @param {View} view
 */
const editableLabels = (view) => view.labels.filter((label) => !label.attributes.cuboid);
const everyLabel = () => views.flatMap(editableLabels);
export const chosenLabel = () => everyLabel().find((label) => label.id === state.label);

function requireLabel() {
  const label = chosenLabel();
  if (!label) throw new Error("Choose a label first: click it, or press Tab.");
  return label;
}

/** Drops the tool, and anything half drawn with it. */
export function dropTool() {
  tool = null;
  visibilities = [];
  sketch.view = null;
  sketch.points = [];
  for (const button of $("tools").children) button.classList.remove("on");
  redraw();
}

/** @param {string} shape */
export async function chooseTool(shape) {
  dropTool();
  const answer = await ask(`Class of the ${shape}`, Object.keys(objects()), category);
  if (!answer) return;
  tool = shape;
  category = answer;
  state.label = null;
  $("tools").querySelector(`[name=${shape}]`)?.classList.add("on");
  showHint(shape);
}

/** @param {string} shape */
function showHint(shape) {
  const next = shape === "keypoints" && keypointNames()?.[visibilities.length];
  say(next ? `Next: ${next}. ${HINTS[shape]}` : HINTS[shape]);
}

/**
 * The least x and y, and then the greatest.
 * @param {Point[]} points
 */
function boundsOf(points) {
  const xs = points.map((point) => point[0]);
  const ys = points.map((point) => point[1]);
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/** Saves what has been drawn as a new label. */
export async function finish() {
  const { view } = sketch;
  const shape = tool;
  const values = view && sketchedValues(view);
  dropTool();
  if (!view) return;
  const track = `${category}-${Math.random().toString(36).slice(2, 6)}`;
  await edit([
    {
      op: "add",
      kind: "label",
      shape,
      category,
      values,
      track,
      keyframe: true,
      start: state.time,
      topic: view.labelTopic,
    },
  ]);
}

/** @param {View} view */
function sketchedValues(view) {
  const { points } = sketch;
  if (tool === "box") return boundsOf(points);
  if (tool === "cuboid") return cuboidOver(boundsOf(points), view.points);
  if (tool !== "keypoints") return points.flat();
  const length = keypointNames()?.length ?? points.length;
  return Array.from({ length }, (_, index) =>
    visibilities[index] ? [...points[index], visibilities[index]] : [0, 0, 0],
  ).flat();
}

/**
 * An upright cuboid on a footprint, as tall as the points in it.
 * @param {number[]} footprint
 * @param {Float32Array} cloud
 */
function cuboidOver([west, south, east, north], cloud) {
  const heights = [];
  for (let at = 0; at < cloud.length; at += 3) {
    const [x, y, z] = cloud.subarray(at, at + 3);
    if (west <= x && x <= east && south <= y && y <= north) heights.push(z);
  }
  heights.sort((a, b) => a - b);
  const low = heights[0] ?? 0;
  const height = Math.max((heights.at(-1) ?? 0) - low, LEAST_CUBOID_HEIGHT_M);
  const centre = [(west + east) / 2, (south + north) / 2, low + height / 2];
  return [...centre, 0, 0, 0, 1, east - west, north - south, height];
}

/**
 * Changes a label. One that lies between keyframes becomes a new keyframe.
 * @param {Label} label
 * @param {Partial<Label>} changes
 */
function save(label, changes, asNewKeyframe = Boolean(label.attributes.interpolated)) {
  const { id, shape, topic, track, category } = label;
  const values = label.png ? undefined : label.values; // the page does not have a mask's values
  const fields = { shape, topic, track, category, values, start: state.time, ...changes };
  return edit([
    asNewKeyframe
      ? { op: "add", kind: "label", keyframe: true, ...fields }
      : { op: "update", kind: "label", id, ...fields },
  ]);
}

/**
 * Where each point's x and y are in a label's values. A cuboid's one point is its centre.
 * @param {Label} label
 */
function pointIndices({ shape, values }) {
  if (shape === "cuboid") return [[0, 1]];
  const stride = shape === "keypoints" ? 3 : 2;
  return Array.from({ length: values.length / stride }, (_, point) => [
    point * stride,
    point * stride + 1,
  ]);
}

/**
 * A label's values, with dx and dy added at each pair of indices.
 * @param {Label} label
 * @param {number} dx
 * @param {number} dy
 */
function shifted(label, dx, dy, indices = pointIndices(label)) {
  const values = [...label.values];
  for (const [x, y] of indices) {
    if (y >= values.length) continue;
    values[x] += dx;
    values[y] += dy;
  }
  return values;
}

/**
 * Moves or resizes the chosen label by one step.
 * @param {number} right
 * @param {number} down
 * @param {boolean} resize
 */
export function nudge(right, down, resize) {
  const label = requireLabel();
  const isCuboid = label.shape === "cuboid";
  const [dx, dy] = isCuboid ? [right * CUBOID_NUDGE_M, -down * CUBOID_NUDGE_M] : [right, down];
  const sizeIndices = isCuboid ? [[7, 8]] : [[2, 3]];
  return save(label, {
    values: shifted(label, dx, dy, resize ? sizeIndices : pointIndices(label)),
  });
}

/** Turns a cuboid about z, raises it, or makes it taller. */
export function reshape({ turn = 0, rise = 0, grow = 0 }) {
  const label = requireLabel();
  if (label.shape !== "cuboid") throw new Error("That is for cuboids.");
  const [x, y, z, qx, qy, qz, qw, length, width, height] = label.values;
  const sin = Math.sin(turn / 2);
  const cos = Math.cos(turn / 2);
  const rotation = [
    cos * qx - sin * qy,
    cos * qy + sin * qx,
    cos * qz + sin * qw,
    cos * qw - sin * qz,
  ];
  return save(label, {
    values: [x, y, z + rise + grow / 2, ...rotation, length, width, height + grow],
  });
}

export function copyLabel() {
  copied = requireLabel();
  say(`Copied ${copied.category}: move in time, and paste it as a keyframe.`);
}

export function pasteKeyframe() {
  if (!copied) throw new Error("Copy a label first.");
  return save(copied, {}, true);
}

/** @param {"track" | "category"} field */
export async function renameLabel(field) {
  const label = requireLabel();
  const choices =
    field === "track" ? everyLabel().map((other) => other.track) : Object.keys(objects());
  const text = await ask(field === "track" ? "Track" : "Class", choices, label[field]);
  if (text) await save(label, { [field]: text });
}

export async function linkPhrase() {
  const { track } = requireLabel();
  const text = await ask(
    `The words of the instruction that mean ${track}`,
    [],
    state.notes.instruction,
  );
  if (text)
    await edit([{ op: "add", kind: "tag", verb: "link", label: track, text, start: state.time }]);
}

export function deleteLabel() {
  const { id, topic, attributes } = requireLabel();
  if (attributes.interpolated) throw new Error("This lies between keyframes: delete one of those.");
  return edit([{ op: "delete", kind: "label", id, topic, start: state.time }]);
}

/** @param {Label} label */
const isProposal = (label) => label.source === "model";

/**
 * Accepts or rejects the chosen label, and moves on to the next proposal.
 * @param {boolean} accept
 */
export async function judgeProposal(accept) {
  const label = requireLabel();
  const others = everyLabel().filter((other) => isProposal(other) && other !== label);
  await (accept ? save(label, {}) : deleteLabel());
  state.label = others[0]?.id;
  if (!others.length) nextProposal();
}

export function nextProposal() {
  const time = state.notes.proposals.find((at) => at > state.time + 0.001);
  if (time !== undefined) seek(time);
}

/** Proposals come first, and the least confident first among them. */
export function chooseNextLabel() {
  const labels = everyLabel().sort(
    (a, b) => Number(isProposal(b)) - Number(isProposal(a)) || a.confidence - b.confidence,
  );
  const chosen = labels.findIndex(({ id }) => id === state.label);
  const label = labels.at((chosen + 1) % labels.length);
  state.label = label?.id;
  if (label) {
    const link = state.notes.tags.findLast(
      (tag) => tag.verb === "link" && tag.label === label.track,
    );
    say(present([label.category, label.track, link && `“${link.text}”`, label.source]).join(" · "));
  }
  redraw();
}

/**
 * Where the x and y of each corner that can be dragged are in a label's values.
 * @param {Label} label
 */
function cornerIndices(label) {
  if (label.corners) return [];
  return label.shape === "box"
    ? [
        [0, 1],
        [2, 1],
        [2, 3],
        [0, 3],
      ]
    : pointIndices(label);
}

/**
 * Takes hold of the chosen label if it is under the pointer, and otherwise of the smallest that is.
 * @param {View} view
 * @param {Point} point
 * @returns {Drag}
 */
function grab(view, point) {
  const [x, y] = point;
  const reach = GRAB_PX / view.placement[2];
  const hits = editableLabels(view).flatMap((label) => {
    const [left, top, right, bottom] = boundsOf(label.corners ?? label.strokes.flat());
    const isHit = Math.min(x - left, right - x, y - top, bottom - y) > -reach;
    return isHit ? { label, area: (right - left + reach) * (bottom - top + reach) } : [];
  });
  hits.sort((a, b) => a.area - b.area);
  const label = (hits.find((hit) => hit.label.id === state.label) ?? hits.at(0))?.label;
  if (!label) return { from: point };
  const corner = cornerIndices(label).find(
    ([i, j]) => Math.hypot(label.values[i] - x, label.values[j] - y) < reach,
  );
  return { from: point, label, corner };
}

/**
 * A label's values at the end of a drag.
 * @param {Label} label
 * @param {Drag} drag
 * @param {Point} to
 */
function draggedValues(label, { from, corner }, to) {
  if (!corner) return shifted(label, to[0] - from[0], to[1] - from[1]);
  const values = label.values.with(corner[0], to[0]).with(corner[1], to[1]);
  return label.shape === "box" ? boundsOf([values.slice(0, 2), values.slice(2)]) : values;
}

/**
 * A label's outline during a drag.
 * @param {Label} label
 * @param {Drag} drag
 * @param {Point} to
 */
function draggedOutline(label, { from, corner }, to) {
  return pathsOf(label)
    .flat()
    .map(([x, y]) => {
      const moves = !corner || (x === label.values[corner[0]] && y === label.values[corner[1]]);
      return moves ? [x + to[0] - from[0], y + to[1] - from[1]] : [x, y];
    });
}

/** @param {PointerEvent} event */
function visibilityOf(event) {
  if (event.button === 2) return VISIBILITY.outOfView;
  return event.shiftKey ? VISIBILITY.hidden : VISIBILITY.visible;
}

/**
 * @param {View} view
 * @param {string} shape
 * @param {PointerEvent} event
 */
function addPoint(view, shape, event) {
  const suitsShape = view.isCloud === (shape === "cuboid");
  const beganElsewhere = sketch.view && sketch.view !== view;
  if (suitsShape && !beganElsewhere) {
    const point = view.fromScreen(event);
    drag = ["box", "cuboid"].includes(shape) ? { from: point } : null;
    sketch.view = view;
    sketch.points.push(point);
    visibilities.push(visibilityOf(event));
    if (shape === "keypoints" && visibilities.length === keypointNames()?.length) enqueue(finish);
  }
  showHint(shape);
}

/**
 * @param {View} view
 * @param {PointerEvent} event
 */
function onPointerDown(view, event) {
  view.canvas.setPointerCapture(event.pointerId);
  if (tool) {
    addPoint(view, tool, event);
  } else {
    drag = grab(view, view.fromScreen(event));
    state.label = drag.label?.id;
  }
  redraw();
}

/**
 * @param {View} view
 * @param {PointerEvent} event
 */
function onPointerMove(view, event) {
  if (!drag) return;
  const { from, label } = drag;
  const to = view.fromScreen(event);
  if (tool) sketch.points = [from, [to[0], from[1]], to, [from[0], to[1]], from];
  else if (label && !label.png) sketch.points = draggedOutline(label, drag, to);
  else return;
  drag.to = to;
  sketch.view = view;
  view.draw();
}

function onPointerUp() {
  const ended = drag;
  drag = null;
  if (!ended) return;
  const { label, to } = ended;
  if (tool) {
    enqueue(to ? finish : dropTool);
  } else if (label && to) {
    enqueue(() => {
      dropTool();
      return save(label, { values: draggedValues(label, ended, to) });
    });
  }
}

/**
 * Zooms a cloud about the pointer.
 * @param {View} view
 * @param {WheelEvent} event
 */
function onWheel(view, event) {
  event.preventDefault();
  const { clientWidth, clientHeight } = view.canvas;
  const factor = 0.998 ** event.deltaY;
  const centre = view.fromScreen({ offsetX: clientWidth / 2, offsetY: clientHeight / 2 });
  view.centre = view
    .fromScreen(event)
    .map((value, axis) => value + (centre[axis] - value) / factor);
  view.zoom *= factor;
  view.draw();
}

// views.js is imported above, so its listener has made the new views by the time this one runs.
on("open", () => {
  for (const view of views) {
    const { canvas } = view;
    canvas.onpointerdown = (event) => onPointerDown(view, event);
    canvas.onpointermove = (event) => onPointerMove(view, event);
    canvas.onpointerup = onPointerUp;
    canvas.oncontextmenu = (event) => {
      if (tool) event.preventDefault();
    };
    if (view.isCloud) canvas.onwheel = (event) => onWheel(view, event);
  }
});
