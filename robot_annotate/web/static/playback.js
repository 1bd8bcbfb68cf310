// Moving the playhead: playing, and stepping from frame to frame.

import { $, clock, indexAtOrBefore } from "./common.js";
import { on, say, seek, state } from "./session.js";

const SPEEDS = [1, 2, 4, 0.25];
let speed = 1;
/**
 * The pending animation frame, or null while paused.
 * @type {number | null}
 */
let animation = null;

export function togglePlay() {
  if (animation !== null) {
    cancelAnimationFrame(animation);
    animation = null;
    $("play").textContent = "Play";
    return;
  }
  $("play").textContent = "Pause";
  if (state.time >= state.episode.duration) seek(0);
  advance(performance.now());
}

/** @param {number} sinceMs When the playhead last moved. */
function advance(sinceMs) {
  const nowMs = performance.now();
  animation = requestAnimationFrame(() => advance(nowMs));
  seek(state.time + ((nowMs - sinceMs) / 1000) * speed);
  if (state.time >= state.episode.duration) togglePlay();
}

export function nextSpeed() {
  speed = SPEEDS[(SPEEDS.indexOf(speed) + 1) % SPEEDS.length];
  say(`Speed ${speed}×`);
}

/**
 * Beyond the first or last frame, this moves by a tenth of a second.
 * @param {1 | -1} direction
 */
export function stepFrame(direction) {
  const { frames } = state.episode;
  const before = indexAtOrBefore(frames, state.time + direction * 1e-5);
  seek(frames[direction > 0 ? before + 1 : before] ?? state.time + direction * 0.1);
}

$("play").onclick = () => {
  $("play").blur();
  if (state.notes) togglePlay();
};
on("seek", () => {
  $("clock").textContent = `${clock(state.time, 2)} / ${clock(state.episode.duration, 1)}`;
});
