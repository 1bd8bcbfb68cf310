// The review page's state, and its requests to the server.

import { $, clamp, el, present } from "./common.js";

/**
 * @typedef {object} State
 * @property {string | null} key The open episode. While null, `episode` and `notes` are unset.
 * @property {Episode} episode
 * @property {Notes} notes
 * @property {number} time The playhead.
 * @property {number} track The index of the chosen track.
 * @property {string | null} [item] The id of the chosen segment, event or tag.
 * @property {string | null} [label] The id of the chosen spatial label.
 */
export const state = /** @type {State} */ ({ key: null, time: 0, track: 0 });

/** @type {Record<"open" | "notes" | "seek", (() => unknown)[]>} */
const listeners = { open: [], notes: [], seek: [] };

/**
 * @param {keyof typeof listeners} name
 * @param {() => unknown} listener
 */
export function on(name, listener) {
  listeners[name].push(listener);
}

/** @param {keyof typeof listeners} name */
export function emit(name) {
  for (const listener of listeners[name]) listener();
}

/**
 * Shows a line at the foot of the page.
 * @param {string} text
 */
export function say(text, className = "dim") {
  $("message").textContent = text;
  $("message").className = `cut ${className}`;
}

/** @param {Error} error */
export const showError = (error) => say(error.message, "failure");

/** The server answered, and said why it could not do what was asked. */
export class Refusal extends Error {}

/**
 * Makes a request about the open episode. Throws the server's message if it is refused.
 * @param {string} name
 * @param {Record<string, unknown>} query
 * @param {RequestInit} options
 */
export async function api(name, query = {}, options = {}) {
  const parameters = new URLSearchParams({ key: state.key ?? "", ...query });
  const response = await fetch(`api/${name}?${parameters}`, options);
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

/** @param {number} time */
export function seek(time) {
  state.time = clamp(time, 0, state.episode.duration);
  emit("seek");
}

/** @param {Notes} notes */
export function setNotes(notes) {
  state.notes = notes;
  emit("notes");
}

/**
 * Saves one undoable edit. It is on the disk when this resolves.
 * @param {(Operation | false | undefined)[]} steps
 * @param {"undo" | "redo" | null} history
 */
export async function edit(steps, history = null) {
  const { key } = state;
  const author = $("author").value.trim() || "reviewer";
  const body = JSON.stringify({ author, steps: present(steps), history });
  const headers = { "Content-Type": "application/json" };
  const response = await api("edit", {}, { method: "POST", body, headers });
  const notes = await response.json();
  if (key === state.key) setNotes(notes);
  say(history ? { undo: "Undone", redo: "Redone" }[history] : "Saved", "success");
}

/**
 * Asks for one line of text. Resolves to null if the reviewer cancels.
 * @param {string} title
 * @param {string[]} choices
 * @returns {Promise<string | null>}
 */
export function ask(title, choices = [], value = "") {
  const input = $("answer");
  $("question").textContent = title;
  $("choices").replaceChildren(...choices.map((choice) => el("option", { value: choice })));
  input.value = value;
  $("ask").showModal();
  input.select();
  return new Promise((resolve) => {
    $("ask").onsubmit = () => {
      input.blur();
      resolve(input.value.trim());
    };
    $("ask").oncancel = () => resolve(null);
  });
}

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * Runs actions one at a time, so that each of several quick keys sees the result of the last.
 * @param {() => unknown} action
 */
export function enqueue(action) {
  queue = queue.then(action).catch(showError);
  return queue;
}
