// What both pages share. Text only ever reaches the page as text nodes or on a canvas.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

export const INK = { text: "#e8edf4", dim: "#93a0b2", line: "#2c3644", blue: "#5aa2ff", amber: "#f2b63c" };
export const AXES = ["#ff7b72", "#56d39a", "#5aa2ff"];
const TROUBLE = ["slip", "drop", "grasp_miss", "jam", "force_limit", "anomaly"];

export const eventColour = (type) =>
  TROUBLE.includes(type) ? "#f0564f" : type.startsWith("contact") ? INK.amber : "#35c283";

export function labelColour(label) {
  const hash = [...label].reduce((sum, character) => (sum * 31 + character.codePointAt(0)) % 3607, 7);
  return label === "idle" ? "#3a4454" : `hsl(${(hash * 47) % 360} 38% 36%)`;
}

export const clock = (seconds, digits = 0) =>
  `${Math.floor(seconds / 60)}:${(Math.floor((seconds % 60) * 10 ** digits) / 10 ** digits).toFixed(digits).padStart(digits ? 3 + digits : 2, "0")}`;

/** A cleared context in CSS pixels, sharp on any screen. */
export function surface(canvas, font = 12) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `${font}px system-ui, sans-serif`;
  pen.textBaseline = "middle";
  return { pen, width, height };
}

export function write(pen, text, x, y, colour, room = Infinity) {
  if (room < 5) return;
  if (pen.measureText(text).width > room) {
    const fit = Math.floor((text.length * room) / pen.measureText(text).width) - 1;
    text = fit > 1 ? `${text.slice(0, fit)}…` : "";
  }
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}

export function stroke(pen, points, colour, width = 1) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" }).stroke();
}

export function block(pen, left, right, top, height, label, colour = labelColour(label)) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(left + 0.5, top + 1, Math.max(right - left - 1, 1), height - 2, 4);
  pen.fill();
  write(pen, label, left + 6, top + height / 2, INK.text, right - left - 9);
}

/** The index of the last of some sorted values that is not past a limit; -1 for none. */
export function before(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Draws lines between two times. Forces are shown about their median, which hides the bias. */
export function plot(pen, { times, lines }, isForce, [from, to], xOf, top, height) {
  const [first, last] = [Math.max(before(times, from), 0), before(times, to) + 2];
  const shown = lines.map((line) => {
    const part = line.slice(first, last);
    const known = isForce ? Float64Array.from(part.filter((value) => value !== null)).sort() : [];
    return part.map((value) => (value === null ? NaN : value - (known[known.length >> 1] ?? 0)));
  });
  const reach = shown.flat().reduce((most, value) => (Math.abs(value) > most ? Math.abs(value) : most), 2);
  const [low, high] = isForce ? [-reach, reach] : [0, 1];
  const yOf = (value) => top + 5 + ((high - value) / (high - low)) * (height - 10);
  shown.forEach((values, axis) => {
    pen.beginPath();
    values.forEach((value, row) => {
      const move = Number.isNaN(values[row - 1]) ? "moveTo" : "lineTo";
      if (!Number.isNaN(value)) pen[move](xOf(times[first + row]), yOf(value));
    });
    Object.assign(pen, { strokeStyle: isForce ? AXES[axis] : INK.text, lineWidth: 1.5 }).stroke();
  });
  return isForce ? `±${reach.toFixed(0)} N` : "";
}

/** Draws a picture as large as fits; returns its left, top and scale. */
export function fit(pen, picture, width, height, [wide, high] = [picture.width, picture.height]) {
  const scale = Math.min(width / wide, height / high);
  const [left, top] = [(width - wide * scale) / 2, (height - high * scale) / 2];
  if (picture) pen.drawImage(picture, left, top, wide * scale, high * scale);
  return [left, top, scale];
}

/** Lays out as many columns as makes pictures of 4:3 the largest. */
export function arrange(grid) {
  const count = grid.children.length || 1;
  const size = (columns) => Math.min(grid.clientWidth / columns / 4, grid.clientHeight / Math.ceil(count / columns) / 3);
  const options = Array.from({ length: count }, (_, index) => index + 1);
  grid.style.gridTemplateColumns = `repeat(${options.reduce((a, b) => (size(b) > size(a) ? b : a))}, 1fr)`;
}
