// The review page's commands, with their keys and buttons.

import { $, button, clamp, el, targetOf } from "./common.js";
import * as drawing from "./drawing.js";
import { addTag, editParaphrases, giveVerdict, loadList, openNeighbour } from "./episodes.js";
import { nextSpeed, stepFrame, togglePlay } from "./playback.js";
import { edit, enqueue, seek, state } from "./session.js";
import { zoom } from "./timeline.js";
import * as tracks from "./tracks.js";

/**
 * @typedef {object} Command
 * @property {string} key
 * @property {string} [help] Without it, the key is left out of the list of keys.
 * @property {() => unknown} run
 * @property {{bar: string, text: string, name?: string, className?: string}} [button]
 */

const TURN_RAD = Math.PI / 36;
const RISE_M = 0.005;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SHAPE_KEYS = { b: "box", g: "polygon", l: "polyline", h: "keypoints", c: "cuboid" };
/**
 * With Ctrl or Cmd, these keys undo and redo.
 * @type {Record<string, string>}
 */
const CONTROL_KEYS = { z: "u", Z: "U", y: "U" };

/** @param {1 | -1} direction */
function chooseTrack(direction) {
  state.track = clamp(state.track + direction, 0, tracks.tracks().length - 1);
  state.label = null;
  seek(state.time);
}

function deselect() {
  state.label = null;
  drawing.dropTool();
}

const relabel = () => (drawing.chosenLabel() ? drawing.renameLabel("category") : tracks.relabel());
const remove = () => (drawing.chosenLabel() ? drawing.deleteLabel() : tracks.remove());
/** @param {string} text */
const actionButton = (text) => ({ bar: "actions", text });
/**
 * @param {string} text
 * @param {string} name
 * @param {string} className
 */
const verdictButton = (text, name, className) => ({ bar: "verdicts", text, name, className });

/** @type {Command[]} */
const COMMANDS = [
  { key: " ", help: "play or pause", run: togglePlay },
  { key: "ArrowLeft", help: "back a frame", run: () => stepFrame(-1) },
  { key: "ArrowRight", help: "on a frame", run: () => stepFrame(1) },
  { key: "Shift+ArrowLeft", help: "back a second", run: () => seek(state.time - 1) },
  { key: "Shift+ArrowRight", help: "on a second", run: () => seek(state.time + 1) },
  { key: "Home", help: "to the start", run: () => seek(0) },
  { key: "End", help: "to the end", run: () => seek(Infinity) },
  { key: "0", help: "next speed", run: nextSpeed },
  { key: "+", help: "zoom in", run: () => zoom(0.5) },
  { key: "-", help: "zoom out", run: () => zoom(2) },
  { key: "ArrowUp", help: "the track above", run: () => chooseTrack(-1) },
  { key: "ArrowDown", help: "the track below", run: () => chooseTrack(1) },
  { key: "[", help: "previous on the track", run: () => tracks.step(-1) },
  { key: "]", help: "next on the track", run: () => tracks.step(1) },
  { key: "n", help: "add on the track", run: tracks.add, button: actionButton("Add") },
  { key: "r", help: "relabel", run: relabel, button: actionButton("Relabel") },
  { key: "s", help: "split the segment", run: tracks.split, button: actionButton("Split") },
  { key: "m", help: "merge with the next", run: tracks.merge, button: actionButton("Merge") },
  { key: "Delete", help: "delete", run: remove, button: actionButton("Delete") },
  { key: "Backspace", run: remove },
  { key: "e", help: "bring the nearest boundary here", run: tracks.moveNearestEdgeHere },
  {
    key: "i",
    help: "trim what is before",
    run: () => tracks.cut("start"),
    button: actionButton("Trim ⇤"),
  },
  {
    key: "o",
    help: "trim what is after",
    run: () => tracks.cut("end"),
    button: actionButton("Trim ⇥"),
  },
  {
    key: "x",
    help: "split the episode here",
    run: () => tracks.cut(),
    button: actionButton("Cut"),
  },
  { key: "t", help: "edit the instruction", run: () => $("instruction").select() },
  { key: "p", help: "paraphrases", run: editParaphrases },
  {
    key: "y",
    help: "outcome: success",
    run: () => addTag("outcome", { label: "success" }),
    button: verdictButton("Success", "success", "good"),
  },
  {
    key: "f",
    help: "outcome: failure",
    run: () => addTag("outcome", { label: "failure" }),
    button: verdictButton("Failure", "failure", "bad"),
  },
  {
    key: "a",
    help: "accept, and go on",
    run: () => giveVerdict("accepted"),
    button: verdictButton("Accept", "accepted", "good"),
  },
  {
    key: "d",
    help: "reject, and go on",
    run: () => giveVerdict("rejected"),
    button: verdictButton("Reject", "rejected", "bad"),
  },
  { key: "j", help: "next episode", run: () => openNeighbour(1) },
  { key: "k", help: "previous episode", run: () => openNeighbour(-1) },
  { key: "u", help: "undo", run: () => edit([], "undo"), button: actionButton("Undo") },
  { key: "U", help: "redo", run: () => edit([], "redo") },
  { key: "/", help: "search", run: () => $("filters").text.select() },
  ...Object.entries(SHAPE_KEYS).map(([key, shape]) => ({
    key,
    help: `draw: ${shape}`,
    run: () => drawing.chooseTool(shape),
    button: { bar: "tools", text: shape[0].toUpperCase() + shape.slice(1), name: shape },
  })),
  { key: "Enter", help: "end a drawing", run: drawing.finish },
  { key: "Escape", help: "let go of the label or tool", run: deselect },
  { key: "Tab", help: "choose the next label", run: drawing.chooseNextLabel },
  { key: "N", help: "next frame with proposals", run: drawing.nextProposal },
  { key: "A", help: "accept the proposal", run: () => drawing.judgeProposal(true) },
  { key: "D", help: "reject the proposal", run: () => drawing.judgeProposal(false) },
  { key: "C", help: "copy the label", run: drawing.copyLabel },
  { key: "V", help: "paste it as a keyframe", run: drawing.pasteKeyframe },
  { key: "T", help: "set the label's track", run: () => drawing.renameLabel("track") },
  { key: "L", help: "link a phrase to it", run: drawing.linkPhrase },
  ...Object.entries(ARROWS).flatMap(([arrow, [right, down]]) => {
    const isListed = arrow === "ArrowLeft";
    return [
      {
        key: `Alt+${arrow}`,
        help: isListed ? "move the label (any arrow)" : undefined,
        run: () => drawing.nudge(right, down, false),
      },
      {
        key: `Alt+Shift+${arrow}`,
        help: isListed ? "resize a box or cuboid" : undefined,
        run: () => drawing.nudge(right, down, true),
      },
    ];
  }),
  { key: "q", help: "turn the cuboid left", run: () => drawing.reshape({ turn: TURN_RAD }) },
  { key: "w", help: "turn it right", run: () => drawing.reshape({ turn: -TURN_RAD }) },
  { key: "PageUp", help: "raise it", run: () => drawing.reshape({ rise: RISE_M }) },
  { key: "PageDown", help: "lower it", run: () => drawing.reshape({ rise: -RISE_M }) },
  { key: "Shift+PageUp", help: "make it taller", run: () => drawing.reshape({ grow: RISE_M }) },
  { key: "Shift+PageDown", help: "make it shorter", run: () => drawing.reshape({ grow: -RISE_M }) },
  {
    key: "?",
    help: "these keys",
    run: () => $("help").showModal(),
    button: { bar: "tools", text: "Keys ?" },
  },
];

/**
 * Adds a command to the list of keys, and its button to its bar.
 * @param {Command} command
 */
function showCommand(command) {
  const key = command.key === " " ? "Space" : command.key.replace("Arrow", "");
  if (command.help) $("shortcuts").append(el("p", {}, el("kbd", {}, key), ` ${command.help}`));
  if (!command.button) return;
  const { bar, text, name = "", className = "" } = command.button;
  const onClick = () => {
    if (state.notes) enqueue(command.run);
  };
  const keyHint = bar === "verdicts" ? [" ", el("kbd", {}, key)] : [];
  $(bar).append(
    button({ name, className, title: `${command.help} (${key})` }, onClick, text, ...keyHint),
  );
}

/**
 * A key press as COMMANDS spells it.
 * @param {KeyboardEvent} event
 */
function keyName(event) {
  if (event.ctrlKey || event.metaKey) return CONTROL_KEYS[event.key];
  const alt = event.altKey ? "Alt+" : "";
  // A letter shows Shift by its case.
  const shift = event.shiftKey && event.key.length > 1 ? "Shift+" : "";
  return alt + shift + event.key;
}

addEventListener("keydown", (event) => {
  const target = targetOf(event);
  if (target.matches("input, select") || document.querySelector("dialog[open]")) {
    if (event.key === "Escape" && !target.closest("dialog")) target.blur();
    return;
  }
  const command = COMMANDS.find(({ key }) => key === keyName(event));
  if (!command || (!state.notes && command.key !== "/")) return;
  event.preventDefault();
  enqueue(command.run);
});
COMMANDS.forEach(showCommand);
enqueue(loadList);
