// The timeline's rows, and the edits that can be made on them.

import { present } from "./common.js";
import { ask, edit, emit, say, seek, state } from "./session.js";

const EVENT_TYPES = [
  "contact_start",
  "contact_end",
  "grasp",
  "grasp_stable",
  "grasp_miss",
  "slip",
  "drop",
  "release",
  "force_limit",
  "jam",
  "anomaly",
];
/** Two segments whose edges are closer than this share that edge. */
const TOUCHING_S = 0.002;
/** An event or a tag this close to the playhead counts as under it. */
const NEAR_S = 0.25;

/** @type {WeakMap<Notes, Track[]>} */
const tracksByNotes = new WeakMap();

/** The rows of the timeline, from the top. */
export function tracks() {
  const rows = tracksByNotes.get(state.notes) ?? buildTracks();
  tracksByNotes.set(state.notes, rows);
  return rows;
}

/** @returns {Track[]} */
function buildTracks() {
  const { segments, events, tags } = state.notes;
  const arms = Object.keys(state.episode.arms);
  const remarks = tags.filter(({ verb = "" }) => ["say", "note", "flag"].includes(verb));
  /**
   * @param {string} arm
   * @returns {Track}
   */
  const eventTrack = (arm) => ({
    kind: "event",
    arm,
    name: arms.length > 1 ? `${arm} events` : "events",
    items: events.filter((event) => event.arm === arm || !arms.includes(event.arm)),
  });
  return [
    ...["task", "subtask", "action"].flatMap((tier) => segmentTracks(tier, [""])),
    ...segmentTracks("primitive", arms),
    { kind: "tag", name: "language", items: remarks.sort((a, b) => a.start - b.start) },
    ...(arms.length ? arms : [""]).map(eventTrack),
    {
      kind: "segment",
      tier: "clip",
      arm: "",
      name: "kept",
      items: segments.filter(({ tier }) => tier === "clip"),
    },
  ];
}

/**
 * One track for each of `alwaysShown`, and for any other arm that has segments of this tier.
 * @param {string} tier
 * @param {string[]} alwaysShown
 * @returns {Track[]}
 */
function segmentTracks(tier, alwaysShown) {
  const segments = state.notes.segments.filter((segment) => segment.tier === tier);
  const arms = new Set([...alwaysShown, ...segments.map((segment) => segment.arm)]);
  return [...arms].map((arm) => ({
    kind: "segment",
    tier,
    arm,
    name: arms.size > 1 && arm ? `${arm} ${tier}` : tier,
    items: segments.filter((segment) => segment.arm === arm),
  }));
}

const chosenTrack = () => tracks()[state.track] ?? tracks()[0];
/** The track of the parts of the episode that are kept. */
export const clipTrack = () => tracks()[tracks().length - 1];
/** @param {Item} item */
export const titleOf = (item) => item.type ?? (item.text || item.label || "");
/** @param {Item} item */
export const endOf = (item) => item.end ?? item.start;
/**
 * @param {Item} item
 * @param {Edge} edge
 */
export const timeOfEdge = (item, edge) => (edge === "start" ? item.start : endOf(item));
/**
 * @param {Item} item
 * @param {number} time
 */
const covers = (item, time) => item.start <= time && time < endOf(item);
/** @param {Item} item */
export const describe = (item) =>
  say(present([titleOf(item), item.brief, item.source]).join(" · "));

/**
 * The edge of any of these items that is nearest to a time.
 * @param {Item[]} items
 * @param {number} time
 */
export function nearestEdge(items, time) {
  const edges = items.flatMap((item) => {
    /** @type {Edge[]} */
    const own = item.end === undefined ? ["start"] : ["start", "end"];
    return own.map((edge) => ({ item, edge, distance: Math.abs(timeOfEdge(item, edge) - time) }));
  });
  return edges.sort((a, b) => a.distance - b.distance).at(0);
}

/** What was clicked or stepped to, or else what is under the playhead. */
export function selected() {
  const { kind, items } = chosenTrack();
  const chosen = items.find((item) => item.id === state.item);
  if (chosen) return chosen;
  if (kind === "segment") return items.findLast((item) => covers(item, state.time));
  const nearest = nearestEdge(items, state.time);
  return nearest && nearest.distance < NEAR_S ? nearest.item : undefined;
}

function nothingSelected() {
  return new Error(
    `Nothing is under the playhead on ${chosenTrack().name}; ↑ and ↓ choose the track.`,
  );
}

function requireSelected() {
  const item = selected();
  if (!item) throw nothingSelected();
  return item;
}

/**
 * The time of the nearest event if one is within `reach`, and otherwise the time itself.
 * @param {number} time
 * @param {number} reach
 */
export function snapped(time, reach) {
  const nearest = nearestEdge(state.notes.events, time);
  return nearest && nearest.distance < reach ? nearest.item.start : time;
}

/**
 * @param {Item} item
 * @param {object} fields
 * @returns {Operation}
 */
const update = (item, fields) => ({
  op: "update",
  kind: chosenTrack().kind,
  id: item.id,
  ...fields,
});
/**
 * @param {Item} item
 * @returns {Operation}
 */
const removal = (item) => ({ op: "delete", kind: chosenTrack().kind, id: item.id });

/**
 * @param {Track | Item} like What to take the tier and the arm from.
 * @param {string | undefined} label
 * @param {number} start
 * @param {number} end
 * @returns {Operation}
 */
function newSegment({ tier, arm }, label, start, end) {
  return { op: "add", kind: "segment", tier, arm, label, start, end };
}

/** @param {string} value */
function askTitle(value) {
  const { kind, tier, name } = chosenTrack();
  const vocabulary = state.episode.ontology[tier === "primitive" ? "actions" : `${tier}s`] ?? {};
  const choices = kind === "event" ? EVENT_TYPES : Object.keys(vocabulary);
  return ask(tier === "clip" ? "This part's instruction" : name, choices, value);
}

/** Adds an item at the playhead. A segment takes over the rest of the one that is there. */
export async function add() {
  const track = chosenTrack();
  const start = state.time;
  const title = await askTitle("");
  if (!title) return;
  if (track.kind === "event")
    return edit([{ op: "add", kind: "event", type: title, arm: track.arm, start }]);
  if (track.kind === "tag")
    return edit([{ op: "add", kind: "tag", verb: "say", text: title, start }]);
  const covering = track.items.find((item) => covers(item, start));
  if (!covering) {
    const end = track.items.find((item) => item.start > start)?.start ?? state.episode.duration;
    return edit([newSegment(track, title, start, end)]);
  }
  const keepsItsStart = start - covering.start > TOUCHING_S;
  return edit([
    keepsItsStart ? update(covering, { end: start }) : removal(covering),
    newSegment(track, title, start, endOf(covering)),
  ]);
}

export async function relabel() {
  const item = requireSelected();
  const title = await askTitle(titleOf(item));
  const mayBeEmpty = item.tier === "clip";
  if (title === null || (title === "" && !mayBeEmpty)) return;
  if (item.type) return edit([update(item, { type: title })]);
  return edit([update(item, item.text ? { text: title } : { label: title })]);
}

export function split() {
  const item = requireSelected();
  return edit([
    update(item, { end: state.time }),
    newSegment(item, item.label, state.time, endOf(item)),
  ]);
}

export function merge() {
  const item = requireSelected();
  const { items } = chosenTrack();
  const next = items[items.indexOf(item) + 1];
  if (!next?.tier) throw new Error("There is no segment after this one.");
  return edit([update(item, { end: next.end }), removal(next)]);
}

export const remove = () => edit([removal(requireSelected())]);

/**
 * Moves an item's start or end, and with it the edge of a neighbour that touches it.
 * @param {Item} item
 * @param {Edge} edge
 * @param {number} time
 */
export function moveEdge(item, edge, time) {
  const opposite = edge === "start" ? "end" : "start";
  /** @param {Item} other */
  const touches = (other) =>
    other.id !== item.id &&
    Math.abs(timeOfEdge(other, opposite) - timeOfEdge(item, edge)) < TOUCHING_S;
  const neighbour = item.tier ? chosenTrack().items.find(touches) : undefined;
  return edit([
    update(item, { [edge]: time }),
    neighbour && update(neighbour, { [opposite]: time }),
  ]);
}

export function moveNearestEdgeHere() {
  const nearest = nearestEdge(chosenTrack().items, state.time);
  if (!nearest) throw nothingSelected();
  const { item, edge } = nearest;
  return moveEdge(item, edge, item.tier ? snapped(state.time, 0.1) : state.time);
}

/**
 * Chooses the next item of the track, or the previous one.
 * @param {1 | -1} direction
 */
export function step(direction) {
  const { items } = chosenTrack();
  const chosen = items.findIndex((item) => item.id === state.item);
  let next;
  if (chosen >= 0) next = items[chosen + direction];
  else if (direction > 0) next = items.find((item) => item.start > state.time);
  else next = items.findLast((item) => item.start < state.time);
  if (!next) return;
  seek(next.start);
  state.item = next.id;
  emit("notes");
  describe(next);
}

/**
 * Trims at the playhead from one side, or with no side splits the episode there.
 * @param {Edge} [side]
 */
export function cut(side) {
  const clips = clipTrack();
  const { time } = state;
  const part =
    clips.items.find((clip) => covers(clip, time)) ?? clips.items.at(side === "start" ? 0 : -1);
  const oldEnd = part?.end ?? state.episode.duration;
  const [start, end] = side === "start" ? [time, oldEnd] : [part?.start ?? 0, time];
  return edit([
    part
      ? { op: "update", kind: "segment", id: part.id, start, end }
      : newSegment(clips, "", start, end),
    !side && newSegment(clips, "", time, oldEnd),
  ]);
}
