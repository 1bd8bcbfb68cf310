// The list, the verdicts, playback and the keyboard.

import { $, before, clock, el } from "./common.js";
import * as drawing from "./drawing.js";
import { api, ask, edit, emit, enqueue, now, on, say, seek, setNotes } from "./session.js";
import { zoom } from "./timeline.js";
import * as tracks from "./tracks.js";

const PAGE = 150;
let rows = [], playing = null, speed = 1;

async function loadList() {
  const listing = await (await api("episodes", Object.fromEntries(new FormData($("filters"))))).json();
  const select = $("filters").elements.task;
  if (select.length === 1) select.append(...listing.tasks.map((task) => el("option", {}, task)));
  $("author").value ||= localStorage.author ?? listing.author;
  document.title = `Review ${listing.name}`;
  rows = listing.rows.map(([key, title, seconds, outcome, review, check, why]) => ({ key, title, seconds, outcome, review, check, why }));
  $("count").textContent = `${rows.length.toLocaleString("en")} episode${rows.length === 1 ? "" : "s"}`;
  $("list").replaceChildren();
  showRows(PAGE);
  const wanted = now.key ?? decodeURIComponent(location.hash.slice(1));
  const first = rows.find((row) => row.key === wanted) ?? rows[0];
  if (first && first.key !== now.key) await open(first.key);
}

function rowElement({ key, title, seconds, outcome, review, check, why }) {
  const word = (text) => text && el("span", { className: text }, text);
  return el("div", { className: key === now.key ? "on" : "", title: key, onclick: () => enqueue(() => open(key)) },
    el("div", { className: "cut" }, title || "(no instruction)"),
    el("small", { className: "dim" }, el("span", { className: "grow cut" }, why || key), el("span", {}, clock(seconds)),
      check !== "pass" && word(check), word(outcome), review && el("span", { className: review }, review === "accepted" ? "✓" : "✗")));
}

function showRows(count) {
  $("list").append(...rows.slice($("list").children.length, count).map(rowElement));
}

function refreshRow(key) {
  const index = rows.findIndex((row) => row.key === key);
  $("list").children[index]?.replaceWith(rowElement(rows[index]));
  return $("list").children[index];
}

async function open(key) {
  const episode = await (await api("episode", { key })).json();
  const previous = now.key;
  Object.assign(now, { key, episode, notes: episode.notes, time: 0, item: null, label: null });
  history.replaceState(null, "", `${location.pathname}#${encodeURIComponent(key)}`);
  say(episode.notes.warnings[0] ?? "", "warn");
  showRows(rows.findIndex((row) => row.key === key) + PAGE);
  refreshRow(previous);
  refreshRow(key)?.scrollIntoView({ block: "nearest" });
  emit("open");
  emit("notes");
  seek(0);
  document.body.dataset.open = key;
}

async function go(direction) {
  const next = rows[rows.findIndex((row) => row.key === now.key) + direction];
  if (next) await open(next.key);
  else say(`That was the ${direction > 0 ? "last" : "first"} episode.`);
}

function showFacts() {
  const { instruction, outcome, proposed_outcome: proposed, review, context, paraphrases, clips } = now.notes;
  if (document.activeElement !== $("instruction")) $("instruction").value = instruction;
  const here = clips.findLast((clip) => clip.start <= now.time) ?? clips[0];
  for (const button of $("verdicts").children) button.classList.toggle("on", [here.outcome?.result, review].includes(button.name));
  const unseen = new Set(Object.values(now.episode.unobservable).flatMap(Object.keys));
  unseen.delete("force_limit");
  $("facts").title = $("facts").textContent = [
    proposed && `Proposed: ${proposed.result}, ${proposed.reason}`,
    ...paraphrases.map((text) => `“${text}”`),
    ...Object.entries(context).map(([key, value]) => `${key}: ${value}`),
    unseen.size && `not observable: ${[...unseen].join(", ")}`,
  ].filter(Boolean).join("  ·  ");
  return { outcome: outcome?.result ?? "", review, ...(instruction && { title: instruction }) };
}

const tag = (verb, fields) => edit([{ op: "add", kind: "tag", verb, start: now.time, ...fields }]);
const judge = (label) => tag("review", { label }).then(() => go(1));

async function paraphrase() {
  const text = await ask("A new paraphrase, or an old one to remove it", now.notes.paraphrases);
  const old = now.notes.tags.filter((each) => each.verb === "paraphrase" && each.text === text);
  if (old.length) await edit(old.map(({ id }) => ({ op: "delete", kind: "tag", id })));
  else if (text) await tag("paraphrase", { text });
}

function togglePlay() {
  playing = playing ? null : { at: performance.now() };
  $("play").textContent = playing ? "Pause" : "Play";
  if (playing && now.time >= now.episode.duration) seek(0);
  const own = playing;
  (function advance() {
    if (!own || playing !== own) return;
    const at = performance.now();
    seek(now.time + ((at - own.at) / 1000) * speed);
    own.at = at;
    if (now.time >= now.episode.duration) togglePlay();
    requestAnimationFrame(advance);
  })();
}

function stepFrame(direction) {
  const { frames } = now.episode;
  seek(frames[before(frames, now.time + direction * 1e-5) + (direction > 0)] ?? now.time + direction * 0.1);
}

function chooseTrack(direction) {
  now.track = Math.min(Math.max(now.track + direction, 0), tracks.tracks().length - 1);
  now.label = null;
  seek(now.time);
}

const either = (onLabel, onTrack) => () => (drawing.chosenLabel() ? onLabel() : onTrack());
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// Key, what it does, the action, and the bar and name of its button if it has one.
const COMMANDS = [
  [" ", "play or pause", togglePlay],
  ["ArrowLeft", "back a frame", () => stepFrame(-1)], ["ArrowRight", "on a frame", () => stepFrame(1)],
  ["Shift+ArrowLeft", "back a second", () => seek(now.time - 1)], ["Shift+ArrowRight", "on a second", () => seek(now.time + 1)],
  ["Home", "to the start", () => seek(0)], ["End", "to the end", () => seek(Infinity)],
  ["0", "next speed", () => say(`Speed ${(speed = { 1: 2, 2: 4, 4: 0.25, 0.25: 1 }[speed])}×`)],
  ["+", "zoom in", () => zoom(0.5)], ["-", "zoom out", () => zoom(2)],
  ["ArrowUp", "the track above", () => chooseTrack(-1)], ["ArrowDown", "the track below", () => chooseTrack(1)],
  ["[", "previous on the track", () => tracks.step(-1)], ["]", "next on the track", () => tracks.step(1)],
  ["n", "add on the track", tracks.add, "actions", "Add"],
  ["r", "relabel", either(() => drawing.renameLabel("category"), tracks.relabel), "actions", "Relabel"],
  ["s", "split the segment", tracks.split, "actions", "Split"],
  ["m", "merge with the next", tracks.merge, "actions", "Merge"],
  ["Delete", "delete", either(drawing.deleteLabel, tracks.remove), "actions", "Delete"],
  ["Backspace", "", either(drawing.deleteLabel, tracks.remove)],
  ["e", "bring the nearest boundary here", tracks.nearestEdgeHere],
  ["i", "trim what is before", () => tracks.cut("start"), "actions", "Trim ⇤"], ["o", "trim what is after", () => tracks.cut("end"), "actions", "Trim ⇥"],
  ["x", "split the episode here", () => tracks.cut(), "actions", "Cut"],
  ["t", "edit the instruction", () => $("instruction").select()], ["p", "paraphrases", paraphrase],
  ["y", "outcome: success", () => tag("outcome", { label: "success" }), "verdicts", "Success", "success", "good"],
  ["f", "outcome: failure", () => tag("outcome", { label: "failure" }), "verdicts", "Failure", "failure", "bad"],
  ["a", "accept, and go on", () => judge("accepted"), "verdicts", "Accept", "accepted", "good"],
  ["d", "reject, and go on", () => judge("rejected"), "verdicts", "Reject", "rejected", "bad"],
  ["j", "next episode", () => go(1)], ["k", "previous episode", () => go(-1)],
  ["u", "undo", () => edit([], "undo"), "actions", "Undo"], ["U", "redo", () => edit([], "redo")],
  ["/", "search", () => $("filters").elements.text.select()],
  ...[["b", "box"], ["g", "polygon"], ["l", "polyline"], ["h", "keypoints"], ["c", "cuboid"]].map(([key, shape]) =>
    [key, `draw: ${shape}`, () => drawing.pickUp(shape), "tools", shape[0].toUpperCase() + shape.slice(1), shape]),
  ["Enter", "end a drawing", drawing.finish], ["Escape", "let go of the label or tool", () => ((now.label = null), drawing.putDown())],
  ["Tab", "choose the next label", () => drawing.cycle(1)],
  ["N", "next frame with proposals", drawing.nextProposal],
  ["A", "accept the proposal", () => drawing.judgeProposal(true)], ["D", "reject the proposal", () => drawing.judgeProposal(false)],
  ["C", "copy the label", drawing.copyLabel], ["V", "paste it as a keyframe", drawing.pasteKeyframe],
  ["T", "set the label's track", () => drawing.renameLabel("track")], ["L", "link a phrase to it", drawing.linkPhrase],
  ...Object.entries(ARROWS).flatMap(([key, way], index) => [
    [`Alt+${key}`, index ? "" : "move the label (any arrow)", () => drawing.nudge(...way, false)],
    [`Alt+Shift+${key}`, index ? "" : "resize a box or cuboid", () => drawing.nudge(...way, true)],
  ]),
  ["q", "turn the cuboid left", () => drawing.reshape({ turn: Math.PI / 36 })], ["w", "turn it right", () => drawing.reshape({ turn: -Math.PI / 36 })],
  ["PageUp", "raise it", () => drawing.reshape({ rise: 0.005 })], ["PageDown", "lower it", () => drawing.reshape({ rise: -0.005 })],
  ["Shift+PageUp", "make it taller", () => drawing.reshape({ grow: 0.005 })], ["Shift+PageDown", "make it shorter", () => drawing.reshape({ grow: -0.005 })],
  ["?", "these keys", () => $("help").showModal(), "tools", "Keys ?"],
];

for (const [key, text, action, bar, title, name = "", className = ""] of COMMANDS) {
  const shown = key === " " ? "Space" : key.replace("Arrow", "");
  if (text) $("help").lastChild.append(el("p", {}, el("kbd", {}, shown), ` ${text}`));
  const onclick = (event) => (event.currentTarget.blur(), now.notes && enqueue(action));
  if (bar) $(bar).append(el("button", { name, className, onclick, title: `${text} (${shown})` }, title, bar === "verdicts" && " ", bar === "verdicts" && el("kbd", {}, key)));
}

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || document.querySelector("dialog[open]")) {
    if (event.key === "Escape" && !event.target.closest("dialog")) event.target.blur();
    return;
  }
  const held = (event.altKey ? "Alt+" : "") + (event.shiftKey && event.key.length > 1 ? "Shift+" : "");
  const control = { z: "u", Z: "U", y: "U" }[event.key];
  const key = event.ctrlKey || event.metaKey ? control : held + event.key;
  const command = COMMANDS.find(([own]) => own === key);
  if (!command || (!now.notes && key !== "/")) return;
  event.preventDefault();
  enqueue(command[2]);
});

let searching;
$("filters").oninput = (event) => {
  clearTimeout(searching);
  searching = setTimeout(() => enqueue(loadList), 150);
  if (event.target.matches("select")) event.target.blur();
};
$("filters").onsubmit = (event) => (event.preventDefault(), document.activeElement.blur());
$("list").onscroll = ({ target }) => target.scrollTop > target.scrollHeight - 2 * target.clientHeight && showRows(target.children.length + PAGE);
$("author").onchange = () => (localStorage.author = $("author").value);
$("instruction").onchange = ({ target: { value } }) => enqueue(() => tag("instruction", { text: value.trim() }));
$("instruction").onkeydown = (event) => void (event.key === "Enter" && event.target.blur());
$("play").onclick = (event) => (event.target.blur(), now.notes && togglePlay());
on("notes", () => {
  Object.assign(rows.find((row) => row.key === now.key) ?? {}, showFacts());
  refreshRow(now.key);
});
on("seek", () => {
  $("clock").textContent = `${clock(now.time, 2)} / ${clock(now.episode.duration, 1)}`;
  if (now.notes.clips.length > 1) showFacts();
});
// Another reviewer may be at work on the same episode.
setInterval(async () => {
  const key = now.key;
  const notes = key && !document.hidden && (await api("notes", { version: now.notes.version }).then((response) => response.json(), () => null));
  if (notes && key === now.key && notes.version > now.notes.version) setNotes(notes);
}, 2000);
enqueue(loadList);
