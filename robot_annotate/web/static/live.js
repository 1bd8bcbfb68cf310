import { $, INK, arrange, block, clock, el, eventColour, fit, plot, stroke, surface, write } from "./common.js";
import { play, wake } from "./sounds.js";

const WINDOW_S = 12;
const PREVIEW_MS = 140;
const KEY_NAMES = { " ": "space", ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right" };
let socket, status, heardAt, ontology, keys = {}, typingSince = 0;
let arms = new Map(), events = [], primitives = new Map(), newest = 0;

function connect() {
  socket = new WebSocket(`ws://${location.host}/ws`);
  socket.onmessage = ({ data }) => take(JSON.parse(data));
  socket.onclose = disconnected;
}

function disconnected() {
  socket.onclose = socket.onmessage = null;
  socket.close();
  if (status) play("lost");
  status = null;
  $("banner").dataset.state = "error";
  $("state").textContent = "NO RECORDER";
  $("timer").textContent = "";
  setTimeout(connect, 700);
}

function send(line, age_ms = 0) {
  const open = socket.readyState === WebSocket.OPEN;
  if (open) socket.send(JSON.stringify({ line, age_ms }));
  else play("refusal");
  tell(open ? `${line} …` : `${line}: not sent, as there is no recorder`, open ? "dim" : "failure");
  return open;
}

const tell = (text, className) => Object.assign($("reply"), { textContent: text, className });

function take(news) {
  if (news.ontology) ({ ontology, keys } = news);
  if (news.status) showStatus(news.status, news.cameras);
  if (news.times) gather(news);
}

/** Rebuilds a part only when what it shows has changed, so that a press is never lost. */
function show(id, facts, build) {
  const text = JSON.stringify(facts);
  if ($(id).dataset.shown === text) return;
  $(id).dataset.shown = text;
  $(id).replaceChildren(...build().filter(Boolean));
  $(id).hidden = !$(id).children.length;
}

const button = (text, line, className = "") =>
  el("button", { className, onclick: (event) => (send(line), event.currentTarget.blur()) }, text);

function announce(next) {
  const silent = (of) => of.streams.filter((s) => s.required && s.state === "silent").map((s) => s.topic);
  const { reply } = next;
  if (reply.sequence !== status.reply.sequence) {
    const plain = reply.accepted && [reply.line, "noted"].includes(reply.message);
    tell(plain ? `✓ ${reply.line}` : `${reply.accepted ? "✓" : "✗"} ${reply.line}: ${reply.message}`, reply.accepted ? "success" : "failure");
    const ends = ["stop", "discard"].includes(reply.verb);
    play(!reply.accepted ? "refusal" : reply.verb.endsWith("start") ? "start" : ends ? "stop" : "tag");
  }
  const failed = next.state === "error" && status.state !== "error";
  if (failed || silent(next).some((topic) => !silent(status).includes(topic))) play("lost");
}

function showStatus(next, cameras) {
  if (status) announce(next);
  [status, heardAt] = [next, performance.now()];
  const recording = status.state === "recording";
  const planned = status.plan.find((task) => task.current);
  const open = status.open_segments.map((segment) => `${segment.tier} ${segment.label}`);
  const minutes = status.disk_minutes_left;
  $("banner").dataset.state = status.state;
  $("state").textContent = recording ? "● REC" : status.state.toUpperCase();
  $("instruction").textContent = recording ? status.instruction : planned?.instruction || planned?.task || "";
  $("labels").textContent = status.open_segments.map((s) => (s.arm ? `${s.arm}: ` : "") + s.label).join("  ›  ");
  $("disk").textContent = minutes < 0 ? "" : `disk ${minutes > 180 ? `${Math.round(minutes / 60)} h` : `${Math.floor(minutes)} min`}`;
  $("line").placeholder = recording ? "Say something, or /command" : "Instruction, or /command";
  show("problems", status.problems, () => status.problems.slice(0, 3).map((text) => el("div", { className: "cut", title: text }, `⚠ ${text}`)));
  const streams = status.streams.filter((s) => s.required).map((s) => [s.topic, s.state, Number(s.rate_hz.toPrecision(2))]);
  show("streams", streams, () => streams.map(([topic, state, rate]) =>
    el("span", {}, el("b", { className: state }, "● "), `${topic} ${state === "ok" ? `${rate} Hz` : state}`)));
  show("main", status.state, () => recording
    ? [button("Success", "stop success", "go"), button("Failure", "stop failure", "halt"), button("Stop", "stop")]
    : [status.state === "ready" ? button("Start", "start", "go") : button("Start anyway", "force-start")]);
  show("minor", [recording, planned?.next_subtask, status.plan.length], () => [
    (recording || status.plan.length > 1) && button(recording ? `Next${planned?.next_subtask ? `: ${planned.next_subtask}` : ""}` : "Skip task", "next", "grow"),
    button("Undo", "undo", "grow"),
    button("Discard", "discard", "grow"),
  ]);
  show("vocabulary", [recording, open, ontology], () =>
    (recording ? ["subtask", "action", "flag"] : status.plan.length ? [] : ["task"]).flatMap((verb) => [
      el("h2", {}, verb),
      el("div", { className: "row wrap" }, ...Object.keys(ontology[`${verb}s`] ?? {}).map((label) =>
        button(label.replaceAll("_", " "), `${verb} ${label}`, open.includes(`${verb} ${label}`) ? "on" : ""))),
    ]));
  showTakes(recording);
  show("keys", [recording, keys], () => [el("h2", {}, "Keys"), ...Object.entries(keys)
    .filter(([, texts]) => texts[+recording] && texts[+recording] !== "talk")
    .map(([key, texts]) => el("div", {}, el("kbd", {}, key), ` ${texts[+recording]}`))]);
  show("cameras", cameras, () => cameras.map(preview));
  arrange($("cameras"));
}

function showTakes(recording) {
  const last = !recording && status.takes[0];
  show("proposal", last, () => {
    if (!last || last.outcome || last.discarded) return [];
    const other = (result) => button(result === "success" ? "Success" : "Failure", `outcome ${result}`);
    if (!last.proposed) return [other("success"), other("failure")];
    const good = last.proposed === "success";
    return [button(`Confirm ${last.proposed}: ${last.reason}`, "confirm", good ? "go" : "halt"), other(good ? "failure" : "success")];
  });
  show("plan", status.plan, () => status.plan.length ? [el("h2", {}, "Plan"), ...status.plan.map((task) =>
    el("div", { className: task.current ? "row" : "row dim" },
      el("span", { className: "grow cut" }, task.instruction || task.task),
      el("progress", { value: task.done, max: task.target }), `${task.done}/${task.target}`))] : []);
  show("takes", status.takes, () => status.takes.length ? [el("h2", {}, "Last takes"), ...status.takes.slice(0, 5).map((take) =>
    el("div", { className: "row" },
      el("span", { className: "dim" }, take.episode.split("_").pop()),
      el("span", { className: "grow cut" }, take.instruction),
      el("span", { className: "dim" }, clock(take.duration_s)),
      el("b", { className: take.discarded ? "dim" : take.outcome }, take.discarded ? "discarded" : take.outcome || "?")))] : []);
}

function preview(topic) {
  const canvas = el("canvas");
  async function refresh() {
    try {
      if (!document.hidden) {
        const picture = await createImageBitmap(await (await fetch(`preview?${new URLSearchParams({ topic })}`)).blob());
        const { pen, width, height } = surface(canvas);
        fit(pen, picture, width, height);
        picture.close();
        canvas.dataset.drawn = "yes";
      }
    } catch { /* the next one may do; the stream's health is shown elsewhere */ }
    if (canvas.isConnected) setTimeout(refresh, PREVIEW_MS);
  }
  setTimeout(refresh);
  return el("figure", {}, canvas, el("figcaption", { className: "cut" }, topic));
}

function gather(news) {
  if (news.times[0] < newest - 2) [arms, events, primitives] = [new Map(), [], new Map()];
  newest = news.times.at(-1) ?? newest;
  for (const [name, { force, gripper }] of Object.entries(news.arms)) {
    const arm = arms.get(name) ?? { times: [], lines: [[], [], [], []] };
    const old = arm.times.filter((time) => time < newest - WINDOW_S - 1).length;
    const lines = [...force, gripper].map((line, index) => [...arm.lines[index].slice(old), ...line]);
    arms.set(name, { times: [...arm.times.slice(old), ...news.times], lines });
  }
  events = [...events, ...news.events].slice(-60);
  news.primitives.forEach((segment) => primitives.set(segment.id, segment));
  primitives.forEach((s, id) => s.end_ns && s.end_ns / 1e9 < newest - WINDOW_S && primitives.delete(id));
  requestAnimationFrame(drawPlots);
}

function drawPlots() {
  const { pen, width, height } = surface($("plot"), 15);
  const span = [newest - WINDOW_S, newest];
  const xOf = (time) => ((time - span[0]) / WINDOW_S) * width;
  [...arms].forEach(([name, { times, lines }], index) => {
    const [top, room] = [(index * height) / arms.size, height / arms.size - 30];
    for (const s of primitives.values()) {
      if (s.arm === name) block(pen, Math.max(xOf(s.start_ns / 1e9), 0), s.end_ns ? xOf(s.end_ns / 1e9) : width, top + room, 30, s.label);
    }
    const range = plot(pen, { times, lines: lines.slice(0, 3) }, true, span, xOf, top, room * 0.66);
    plot(pen, { times, lines: lines.slice(3) }, false, span, xOf, top + room * 0.68, room * 0.3);
    write(pen, `${name}: force ${range}`, 10, top + 14, INK.dim);
    write(pen, "gripper", 10, top + room * 0.85, INK.dim);
    events.filter((event) => event.arm === name).forEach((event, count) => {
      const x = xOf(event.stamp_ns / 1e9);
      stroke(pen, [[x, top], [x, top + room]], eventColour(event.type), 2);
      write(pen, event.type, x - pen.measureText(event.type).width - 6, top + 34 + (count % 4) * 19, eventColour(event.type));
    });
  });
}

function onKey(event) {
  const key = KEY_NAMES[event.key] ?? event.key.toLowerCase();
  const busy = event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey;
  if (busy || !Object.hasOwn(keys, key) || socket.readyState !== WebSocket.OPEN) return;
  event.preventDefault();
  if (event.repeat) return;
  if (event.type === "keydown") tell(`[${key}] …`, "dim");
  socket.send(JSON.stringify({ key, down: event.type === "keydown" }));
}

$("line").oninput = () => (typingSince ||= performance.now());
$("form").onsubmit = (event) => {
  event.preventDefault();
  const text = $("line").value.trim();
  const line = text.startsWith("/") ? text.slice(1) : `${status?.state === "recording" ? "say" : "start"} ${text}`;
  if (text && !send(line, line.startsWith("say") ? performance.now() - typingSince : 0)) return;
  [$("line").value, typingSince] = ["", 0];
  $("line").blur(); // so that a pedal works again
};
for (const type of ["keydown", "keyup"]) addEventListener(type, onKey);
for (const type of ["keydown", "pointerup"]) addEventListener(type, () => wake().then(() => ($("mute").hidden = true)));
setInterval(() => {
  if (status && performance.now() - heardAt > 4000) disconnected();
  const running = status?.started_ns && (status.stamp_ns - status.started_ns) / 1e9;
  if (status) $("timer").textContent = status.started_ns ? clock(running) : "";
}, 200);
connect();
