// The open episode, the playhead, and the way to the server.

import { $, el } from "./common.js";

export const now = { key: null, episode: null, notes: null, time: 0, track: 0, item: null, label: null };
const listeners = { open: [], notes: [], seek: [] };
export const on = (name, listener) => listeners[name].push(listener);
export const emit = (name) => listeners[name].forEach((listener) => listener());

export function say(text, className = "dim") {
  Object.assign($("message"), { textContent: text, className: `cut ${className}` });
}

export async function api(name, query = {}, options = {}) {
  const response = await fetch(`api/${name}?${new URLSearchParams({ key: now.key ?? "", ...query })}`, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export function seek(time) {
  now.time = Math.min(Math.max(time, 0), now.episode.duration);
  emit("seek");
}

export function setNotes(notes) {
  now.notes = notes;
  emit("notes");
}

/** Saves one undoable edit. It is on the disk when this resolves. */
export async function edit(steps, history = null) {
  const key = now.key;
  const body = JSON.stringify({ author: $("author").value.trim() || "reviewer", steps: steps.filter(Boolean), history });
  const notes = await (await api("edit", {}, { method: "POST", body, headers: { "Content-Type": "application/json" } })).json();
  if (key === now.key) setNotes(notes);
  say(history === "undo" ? "Undone" : history ? "Redone" : "Saved", "success");
}

/** Asks for one line of text; null if that is cancelled. */
export function ask(title, choices = [], value = "") {
  const [dialog, input] = [$("ask"), $("ask").querySelector("input")];
  dialog.querySelector("h2").textContent = title;
  $("choices").replaceChildren(...choices.map((choice) => el("option", { value: choice })));
  input.value = value;
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    dialog.firstChild.onsubmit = () => (input.blur(), resolve(input.value.trim()));
    dialog.oncancel = () => resolve(null);
  });
}

// One thing at a time, so that quick keys act on what the ones before them left.
let queue = Promise.resolve();
export const enqueue = (work) => (queue = queue.then(work).catch((error) => say(error.message, "failure")));
