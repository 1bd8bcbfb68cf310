// The review page's list of episodes, and the facts and verdicts of the open one.

import { $, clock, el, present, targetOf } from "./common.js";
import { api, ask, edit, emit, enqueue, on, say, seek, setNotes, state } from "./session.js";

/** How many rows are added to the list at a time. */
const PAGE = 150;
const SEARCH_DELAY_MS = 150;
const POLL_MS = 2000;

/** @type {EpisodeRow[]} */
let rows = [];
let searchTimer = 0;

/** @param {string | null} key */
const indexOf = (key) => rows.findIndex((row) => row.key === key);

export async function loadList() {
  const response = await api("episodes", Object.fromEntries(new FormData($("filters"))));
  /** @type {Listing} */
  const listing = await response.json();
  const taskFilter = $("filters").task;
  if (taskFilter.length === 1)
    taskFilter.append(...listing.tasks.map((task) => el("option", {}, task)));
  $("author").value ||= localStorage.author ?? listing.author;
  document.title = `Review ${listing.name}`;
  rows = listing.rows.map(([key, title, seconds, outcome, review, check, why]) => ({
    key,
    title,
    seconds,
    outcome,
    review,
    check,
    why,
  }));
  $("count").textContent =
    `${rows.length.toLocaleString("en")} episode${rows.length === 1 ? "" : "s"}`;
  $("list").replaceChildren();
  showRows(PAGE);
  const wanted = state.key ?? decodeURIComponent(location.hash.slice(1));
  const first = rows[indexOf(wanted)] ?? rows[0];
  if (first && first.key !== state.key) await openEpisode(first.key);
}

/** @param {EpisodeRow} row */
function rowElement({ key, title, seconds, outcome, review, check, why }) {
  /** @param {string} text */
  const badge = (text) => text && el("span", { className: text }, text);
  const onclick = () => enqueue(() => openEpisode(key));
  return el(
    "div",
    { className: key === state.key ? "on" : "", title: key, onclick },
    el("div", { className: "cut" }, title || "(no instruction)"),
    el(
      "small",
      { className: "dim" },
      el("span", { className: "grow cut" }, why || key),
      el("span", {}, clock(seconds)),
      check !== "pass" && badge(check),
      badge(outcome),
      review && el("span", { className: review }, review === "accepted" ? "✓" : "✗"),
    ),
  );
}

/**
 * Extends the list to this many rows.
 * @param {number} count
 */
function showRows(count) {
  $("list").append(...rows.slice($("list").children.length, count).map(rowElement));
}

/** @param {string | null} key */
function refreshRow(key) {
  const index = indexOf(key);
  $("list").children[index]?.replaceWith(rowElement(rows[index]));
}

/** @param {string} key */
async function openEpisode(key) {
  const response = await api("episode", { key });
  /** @type {Episode} */
  const episode = await response.json();
  const previous = state.key;
  Object.assign(state, { key, episode, notes: episode.notes, time: 0, item: null, label: null });
  history.replaceState(null, "", `${location.pathname}#${encodeURIComponent(key)}`);
  say(episode.notes.warnings[0] ?? "", "warn");
  showRows(indexOf(key) + PAGE);
  refreshRow(previous);
  refreshRow(key);
  $("list").children[indexOf(key)]?.scrollIntoView({ block: "nearest" });
  emit("open");
  emit("notes");
  seek(0);
  document.body.dataset.open = key;
}

/**
 * Opens the next episode of the list, or the previous one.
 * @param {1 | -1} direction
 */
export async function openNeighbour(direction) {
  const next = rows[indexOf(state.key) + direction];
  if (next) await openEpisode(next.key);
  else say(`That was the ${direction > 0 ? "last" : "first"} episode.`);
}

function showFacts() {
  const {
    instruction,
    proposed_outcome: proposed,
    review,
    context,
    paraphrases,
    clips,
  } = state.notes;
  if (document.activeElement !== $("instruction")) $("instruction").value = instruction;
  const clip = clips.findLast(({ start }) => start <= state.time) ?? clips[0];
  for (const button of $("verdicts").querySelectorAll("button")) {
    button.classList.toggle("on", [clip.outcome?.result, review].includes(button.name));
  }
  const unobservable = new Set(Object.values(state.episode.unobservable).flatMap(Object.keys));
  unobservable.delete("force_limit");
  const facts = present([
    proposed && `Proposed: ${proposed.result}, ${proposed.reason}`,
    ...paraphrases.map((text) => `“${text}”`),
    ...Object.entries(context).map(([key, value]) => `${key}: ${value}`),
    unobservable.size > 0 && `not observable: ${[...unobservable].join(", ")}`,
  ]).join("  ·  ");
  $("facts").textContent = facts;
  $("facts").title = facts;
}

function updateOpenRow() {
  const row = rows[indexOf(state.key)];
  if (!row) return;
  const { instruction, outcome, review } = state.notes;
  row.title = instruction || row.title;
  row.outcome = outcome?.result ?? "";
  row.review = review;
  refreshRow(state.key);
}

/**
 * Adds a tag at the playhead.
 * @param {string} verb
 * @param {{label?: string, text?: string}} fields
 */
export const addTag = (verb, fields) =>
  edit([{ op: "add", kind: "tag", verb, start: state.time, ...fields }]);

/** @param {"accepted" | "rejected"} label */
export async function giveVerdict(label) {
  await addTag("review", { label });
  await openNeighbour(1);
}

export async function editParaphrases() {
  const text = await ask("A new paraphrase, or an old one to remove it", state.notes.paraphrases);
  const existing = state.notes.tags.filter((tag) => tag.verb === "paraphrase" && tag.text === text);
  if (existing.length) await edit(existing.map(({ id }) => ({ op: "delete", kind: "tag", id })));
  else if (text) await addTag("paraphrase", { text });
}

/** Another reviewer may be at work on the same episode. */
async function pollForEdits() {
  const { key } = state;
  if (!key || document.hidden) return;
  const response = await api("notes", { version: state.notes.version });
  const notes = await response.json();
  if (notes && key === state.key && notes.version > state.notes.version) setNotes(notes);
}

$("filters").oninput = (event) => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => enqueue(loadList), SEARCH_DELAY_MS);
  if (targetOf(event).matches("select")) targetOf(event).blur();
};
$("filters").onsubmit = (event) => {
  event.preventDefault();
  $("filters").text.blur();
};
$("list").onscroll = () => {
  const { scrollTop, scrollHeight, clientHeight, children } = $("list");
  if (scrollTop > scrollHeight - 2 * clientHeight) showRows(children.length + PAGE);
};
$("author").onchange = () => {
  localStorage.author = $("author").value;
};
$("instruction").onchange = () => {
  const text = $("instruction").value.trim();
  enqueue(() => addTag("instruction", { text }));
};
$("instruction").onkeydown = (event) => {
  if (event.key === "Enter") $("instruction").blur();
};
on("notes", () => {
  showFacts();
  updateOpenRow();
});
on("seek", () => {
  if (state.notes.clips.length > 1) showFacts();
});
// A failed poll is simply made again.
setInterval(() => pollForEdits().catch(console.debug), POLL_MS);
