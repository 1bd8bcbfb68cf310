// What both pages share. Text only ever reaches the page as text nodes or on a canvas.

export const INK = {
  text: "#e8edf4",
  dim: "#93a0b2",
  line: "#2c3644",
  blue: "#5aa2ff",
  amber: "#f2b63c",
};
const AXIS_COLOURS = ["#ff7b72", "#56d39a", "#5aa2ff"];
const FAILURE_EVENTS = ["slip", "drop", "grasp_miss", "jam", "force_limit", "anomaly"];
const SMALLEST_FORCE_RANGE_N = 2;

/**
 * The element with this id.
 * @template {string} Id
 * @param {Id} id
 */
export function $(id) {
  return /** @type {ElementWithId<Id>} */ (document.getElementById(id));
}

/**
 * A new element. Children that are empty or false are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

/**
 * The values that are not empty, false or missing.
 * @template T
 * @param {(T | "" | false | null | undefined)[]} values
 */
export function present(values) {
  return /** @type {T[]} */ (values.filter(Boolean));
}

/** @param {Event} event */
export const targetOf = (event) => /** @type {HTMLElement} */ (event.target);

/**
 * A button that gives up the focus when it is clicked, so that keys and pedals still work.
 * @param {Partial<HTMLButtonElement>} properties
 * @param {() => void} onClick
 * @param {Child[]} children
 */
export function button(properties, onClick, ...children) {
  const node = el("button", properties, ...children);
  node.onclick = () => {
    node.blur();
    onClick();
  };
  return node;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {string} type */
export function eventColour(type) {
  if (FAILURE_EVENTS.includes(type)) return "#f0564f";
  return type.startsWith("contact") ? INK.amber : "#35c283";
}

/**
 * A colour that is always the same for the same label.
 * @param {string} label
 */
function labelColour(label) {
  if (label === "idle") return "#3a4454";
  let hash = 7;
  for (const character of label) hash = (hash * 31 + (character.codePointAt(0) ?? 0)) % 3607;
  return `hsl(${(hash * 47) % 360} 38% 36%)`;
}

/**
 * A time as minutes and seconds, rounded down: "1:05" or "1:05.25".
 * @param {number} seconds
 */
export function clock(seconds, digits = 0) {
  const scale = 10 ** digits;
  const rest = Math.floor((seconds % 60) * scale) / scale;
  const width = digits ? 3 + digits : 2;
  return `${Math.floor(seconds / 60)}:${rest.toFixed(digits).padStart(width, "0")}`;
}

/**
 * Clears a canvas and returns its context, which draws in CSS pixels and is sharp on any screen.
 * @param {HTMLCanvasElement} canvas
 */
export function surface(canvas, fontSize = 12) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `${fontSize}px system-ui, sans-serif`;
  pen.textBaseline = "middle";
  return { pen, width, height };
}

/**
 * Draws text, shortened if it is wider than `maxWidth`.
 * @param {Pen} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {string} colour
 */
export function write(pen, text, x, y, colour, maxWidth = Infinity) {
  if (maxWidth < 5) return;
  const { width } = pen.measureText(text);
  let shown = text;
  if (width > maxWidth) {
    const length = Math.floor((text.length * maxWidth) / width) - 1;
    shown = length > 1 ? `${text.slice(0, length)}…` : "";
  }
  pen.fillStyle = colour;
  pen.fillText(shown, x, y);
}

/**
 * @param {Pen} pen
 * @param {Point[]} points
 * @param {string} colour
 */
export function stroke(pen, points, colour, width = 1) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.lineJoin = "round";
  pen.stroke();
}

/**
 * @param {Pen} pen
 * @param {number} x
 * @param {number} top
 * @param {number} bottom
 * @param {string} colour
 */
export function verticalLine(pen, x, top, bottom, colour, width = 1) {
  stroke(
    pen,
    [
      [x, top],
      [x, bottom],
    ],
    colour,
    width,
  );
}

/**
 * Draws a segment as a rounded bar with its label.
 * @param {Pen} pen
 * @param {number} left
 * @param {number} right
 * @param {number} top
 * @param {number} height
 * @param {string} label
 */
export function block(pen, left, right, top, height, label, colour = labelColour(label)) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(left + 0.5, top + 1, Math.max(right - left - 1, 1), height - 2, 4);
  pen.fill();
  write(pen, label, left + 6, top + height / 2, INK.text, right - left - 9);
}

/**
 * The index of the last sorted value that is at most `limit`, or -1 if there is none.
 * @param {number[]} values
 * @param {number} limit
 */
export function indexAtOrBefore(values, limit) {
  let low = 0;
  let high = values.length;
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/**
 * The median of the known values, or 0 if there are none.
 * @param {(number | null)[]} values
 */
function median(values) {
  const known = Float64Array.from(values.filter((value) => value !== null)).sort();
  return known[Math.floor(known.length / 2)] ?? 0;
}

/**
 * Draws a series between two times, and returns a caption with a force's range.
 * Forces are drawn about their median, which hides the sensor's bias.
 * Other signals run from 0 to 1.
 * @param {Pen} pen
 * @param {Series} series
 * @param {boolean} isForce
 * @param {number[]} span
 * @param {(time: number) => number} xOf
 * @param {number} top
 * @param {number} height
 */
export function plot(pen, { times, lines }, isForce, [from, to], xOf, top, height) {
  const first = Math.max(indexAtOrBefore(times, from), 0);
  const last = indexAtOrBefore(times, to) + 2;
  const shown = lines.map((line) => {
    const part = line.slice(first, last);
    const offset = isForce ? median(part) : 0;
    return part.map((value) => (value === null ? NaN : value - offset));
  });
  let largest = SMALLEST_FORCE_RANGE_N;
  for (const value of shown.flat()) {
    if (Math.abs(value) > largest) largest = Math.abs(value);
  }
  const [low, high] = isForce ? [-largest, largest] : [0, 1];
  shown.forEach((values, axis) => {
    pen.beginPath();
    values.forEach((value, row) => {
      if (Number.isNaN(value)) return;
      const x = xOf(times[first + row]);
      const y = top + 5 + ((high - value) / (high - low)) * (height - 10);
      if (Number.isNaN(values[row - 1])) pen.moveTo(x, y);
      else pen.lineTo(x, y);
    });
    pen.strokeStyle = isForce ? AXIS_COLOURS[axis] : INK.text;
    pen.lineWidth = 1.5;
    pen.stroke();
  });
  return isForce ? `±${largest.toFixed(0)} N` : "";
}

/**
 * Draws a picture as large as fits, and returns its left, top and scale.
 * @param {Pen} pen
 * @param {ImageBitmap | HTMLImageElement | null} picture
 * @param {number} width
 * @param {number} height
 * @param {number[]} [size] The size to count pixels by. It is needed when there is no picture yet.
 */
export function fit(pen, picture, width, height, size) {
  const [pictureWidth, pictureHeight] = size ?? [picture?.width ?? 1, picture?.height ?? 1];
  const scale = Math.min(width / pictureWidth, height / pictureHeight);
  const left = (width - pictureWidth * scale) / 2;
  const top = (height - pictureHeight * scale) / 2;
  if (picture) pen.drawImage(picture, left, top, pictureWidth * scale, pictureHeight * scale);
  return [left, top, scale];
}

/**
 * Gives a grid the number of columns that makes 4:3 pictures largest.
 * @param {HTMLElement} grid
 */
export function arrange(grid) {
  const count = grid.children.length || 1;
  /** @param {number} columns */
  const size = (columns) =>
    Math.min(grid.clientWidth / columns / 4, grid.clientHeight / Math.ceil(count / columns) / 3);
  let best = 1;
  for (let columns = 2; columns <= count; columns++) {
    if (size(columns) > size(best)) best = columns;
  }
  grid.style.gridTemplateColumns = `repeat(${best}, 1fr)`;
}
