// The live page's scrolling plots of force, gripper, events and primitives.

import { $, block, eventColour, INK, plot, surface, verticalLine, write } from "./common.js";

const WINDOW_S = 12;
const CLOCK_JUMP_S = 2;
const MOST_EVENTS = 60;
const PRIMITIVES_HEIGHT = 30;

/**
 * Each arm's three forces, and then its gripper.
 * @type {Map<string, Series>}
 */
const arms = new Map();
/** @type {Map<string, LiveSegment>} */
const primitives = new Map();
/** @type {LiveEvent[]} */
let events = [];
let newest = 0;

/** @param {PlotUpdate} update */
export function extendPlots(update) {
  if (update.times[0] < newest - CLOCK_JUMP_S) {
    arms.clear();
    primitives.clear();
    events = [];
  }
  newest = update.times.at(-1) ?? newest;
  for (const [name, { force, gripper }] of Object.entries(update.arms)) {
    const arm = arms.get(name) ?? { times: [], lines: [[], [], [], []] };
    const expired = arm.times.filter((time) => time < newest - WINDOW_S - 1).length;
    arms.set(name, {
      times: [...arm.times.slice(expired), ...update.times],
      lines: [...force, gripper].map((line, index) => [
        ...arm.lines[index].slice(expired),
        ...line,
      ]),
    });
  }
  events = [...events, ...update.events].slice(-MOST_EVENTS);
  for (const segment of update.primitives) primitives.set(segment.id, segment);
  for (const [id, { end_ns }] of primitives) {
    if (end_ns && end_ns / 1e9 < newest - WINDOW_S) primitives.delete(id);
  }
  requestAnimationFrame(draw);
}

function draw() {
  const { pen, width, height } = surface($("plot"), 15);
  const span = [newest - WINDOW_S, newest];
  /** @param {number} time */
  const xOf = (time) => ((time - span[0]) / WINDOW_S) * width;
  [...arms].forEach(([name, { times, lines }], index) => {
    const top = (index * height) / arms.size;
    const plotHeight = height / arms.size - PRIMITIVES_HEIGHT;
    for (const segment of primitives.values()) {
      if (segment.arm !== name) continue;
      const left = Math.max(xOf(segment.start_ns / 1e9), 0);
      const right = segment.end_ns ? xOf(segment.end_ns / 1e9) : width;
      block(pen, left, right, top + plotHeight, PRIMITIVES_HEIGHT, segment.label);
    }
    const force = { times, lines: lines.slice(0, 3) };
    const gripper = { times, lines: lines.slice(3) };
    const range = plot(pen, force, true, span, xOf, top, plotHeight * 0.66);
    plot(pen, gripper, false, span, xOf, top + plotHeight * 0.68, plotHeight * 0.3);
    write(pen, `${name}: force ${range}`, 10, top + 14, INK.dim);
    write(pen, "gripper", 10, top + plotHeight * 0.85, INK.dim);
    const armEvents = events.filter((event) => event.arm === name);
    armEvents.forEach(({ type, stamp_ns }, count) => {
      const x = xOf(stamp_ns / 1e9);
      const y = top + 34 + (count % 4) * 19; // on four lines in turn, so that names do not overlap
      verticalLine(pen, x, top, top + plotHeight, eventColour(type), 2);
      write(pen, type, x - pen.measureText(type).width - 6, y, eventColour(type));
    });
  });
}
