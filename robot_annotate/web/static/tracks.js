// The timeline's rows, and the edits that can be made on them.

import { ask, edit, emit, now, say, seek } from "./session.js";

const EVENTS = ["contact_start", "contact_end", "grasp", "grasp_stable", "grasp_miss", "slip", "drop", "release", "force_limit", "jam", "anomaly"];
const TOUCHING_S = 0.002;
const NEAR_S = 0.25;

const known = new WeakMap();
export const tracks = () => known.get(now.notes) ?? known.set(now.notes, rowsOfNotes()).get(now.notes);

function rowsOfNotes() {
  const { segments, events, tags } = now.notes;
  const arms = Object.keys(now.episode.arms);
  const rows = ["task", "subtask", "action", "primitive"].flatMap((tier) => {
    const own = segments.filter((segment) => segment.tier === tier);
    const names = new Set([...(tier === "primitive" ? arms : [""]), ...own.map((segment) => segment.arm)]);
    return [...names].map((arm) => ({ kind: "segment", tier, arm, name: names.size > 1 && arm ? `${arm} ${tier}` : tier, items: own.filter((s) => s.arm === arm) }));
  });
  const remarks = tags.filter((tag) => ["say", "note", "flag"].includes(tag.verb));
  return [
    ...rows,
    { kind: "tag", name: "language", items: remarks.sort((a, b) => a.start - b.start) },
    ...(arms.length ? arms : [""]).map((arm) => ({ kind: "event", arm, name: arms.length > 1 ? `${arm} events` : "events", items: events.filter((e) => e.arm === arm || !arms.includes(e.arm)) })),
    { kind: "segment", tier: "clip", arm: "", name: "kept", items: segments.filter((s) => s.tier === "clip") },
  ];
}

const track = () => tracks()[now.track] ?? tracks()[0];
export const titleOf = (item) => item.type ?? (item.text || item.label);

/** What was clicked or stepped to, or else what is under the playhead. */
export function selected() {
  const { kind, items } = track();
  const apart = (item) => Math.abs(item.start - now.time);
  const under = kind === "segment"
    ? items.findLast((item) => item.start <= now.time && now.time < item.end)
    : items.filter((item) => apart(item) < NEAR_S).sort((a, b) => apart(a) - apart(b))[0];
  return items.find((item) => item.id === now.item) ?? under;
}

function needed() {
  if (selected()) return selected();
  throw new Error(`Nothing is under the playhead on ${track().name}; ↑ and ↓ choose the track.`);
}

export function snapped(time, reach) {
  const near = now.notes.events.map((event) => event.start).filter((start) => Math.abs(start - time) < reach);
  return near.sort((a, b) => Math.abs(a - time) - Math.abs(b - time))[0] ?? time;
}

const update = (item, fields) => item && { op: "update", kind: track().kind, id: item.id, ...fields };
const removal = (item) => ({ op: "delete", kind: track().kind, id: item.id });
const another = ({ tier, arm }, label, start, end) => ({ op: "add", kind: "segment", tier, arm, label, start, end });

function askTitle(value) {
  const { kind, tier } = track();
  const vocabulary = now.episode.ontology[tier === "primitive" ? "actions" : `${tier}s`] ?? {};
  return ask(tier === "clip" ? "This part's instruction" : track().name, kind === "event" ? EVENTS : Object.keys(vocabulary), value);
}

export async function add() {
  const [row, start] = [track(), now.time];
  const title = await askTitle("");
  if (!title) return;
  if (row.kind === "event") return edit([{ op: "add", kind: "event", type: title, arm: row.arm, start }]);
  if (row.kind === "tag") return edit([{ op: "add", kind: "tag", verb: "say", text: title, start }]);
  const under = row.items.find((item) => item.start <= start && start < item.end);
  const end = under?.end ?? row.items.find((item) => item.start > start)?.start ?? now.episode.duration;
  const room = under && (start - under.start > TOUCHING_S ? update(under, { end: start }) : removal(under));
  return edit([room, another(row, title, start, end)]);
}

export async function relabel() {
  const item = needed();
  const title = await askTitle(titleOf(item));
  const field = item.type ? "type" : item.text ? "text" : "label";
  if (title || (title === "" && item.tier === "clip")) await edit([update(item, { [field]: title })]);
}

export function split() {
  const item = needed();
  return edit([update(item, { end: now.time }), another(item, item.label, now.time, item.end)]);
}

export function merge() {
  const [item, { items }] = [needed(), track()];
  const next = items[items.findIndex(({ id }) => id === item.id) + 1];
  if (!next?.tier) throw new Error("There is no segment after this one.");
  return edit([update(item, { end: next.end }), removal(next)]);
}

export const remove = () => edit([removal(needed())]);

/** Moves an item's start or end, and with it the edge of a neighbour that touches it. */
export function moveEdge(item, edge, time) {
  const other = edge === "start" ? "end" : "start";
  const neighbour = item.tier && track().items.find((o) => o.id !== item.id && Math.abs(o[other] - item[edge]) < TOUCHING_S);
  return edit([update(item, { [edge]: time }), neighbour && update(neighbour, { [other]: time })]);
}

export function nearestEdgeHere() {
  const edges = track().items.flatMap((item) => ["start", "end"].filter((edge) => edge in item).map((edge) => [item, edge]));
  const apart = ([item, edge]) => Math.abs(item[edge] - now.time);
  const [item, edge] = edges.sort((a, b) => apart(a) - apart(b))[0] ?? [needed()];
  return moveEdge(item, edge, item.tier ? snapped(now.time, 0.1) : now.time);
}

export function step(direction) {
  const { items } = track();
  const from = items.findIndex((item) => item.id === now.item);
  const next = from >= 0 ? items[from + direction]
    : direction > 0 ? items.find((item) => item.start > now.time) : items.findLast((item) => item.start < now.time);
  if (!next) return;
  seek(next.start);
  now.item = next.id;
  emit("notes");
  say([titleOf(next), next.brief, next.source].filter(Boolean).join(" · "));
}

/** Trims at the playhead from one side, or with no side splits the episode there. */
export function cut(side) {
  const clips = tracks().at(-1);
  const whole = { start: 0, end: now.episode.duration };
  const part = clips.items.find((c) => c.start <= now.time && now.time < c.end) ?? clips.items.at(side === "start" ? 0 : -1);
  const { start, end } = { ...(part ?? whole), [side ?? "end"]: now.time };
  const first = part ? { op: "update", kind: "segment", id: part.id, start, end } : another(clips, "", start, end);
  return edit([first, !side && another(clips, "", now.time, (part ?? whole).end)]);
}
