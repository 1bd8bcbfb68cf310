// The live page: the recorder's status, its buttons and keys, and the camera previews.

import { $, arrange, button, clock, el, fit, present, surface, targetOf } from "./common.js";
import { extendPlots } from "./live_plots.js";
import { enableSound, play } from "./sounds.js";

const PREVIEW_MS = 140;
const RECONNECT_MS = 700;
const STATUS_TIMEOUT_MS = 4000;
/** @type {Record<string, string>} */
const KEY_NAMES = {
  " ": "space",
  ArrowUp: "up",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
};

/** @type {WebSocket} */
let socket;
/**
 * Null while there is no recorder.
 * @type {Status | null}
 */
let status = null;
let statusReceivedAt = 0;
/** @type {Ontology} */
let ontology = {};
/**
 * What each key does between takes, and during one.
 * @type {Record<string, string[]>}
 */
let keys = {};
let typingSince = 0;

function connect() {
  socket = new WebSocket(`ws://${location.host}/ws`);
  socket.onmessage = ({ data }) => {
    const update = JSON.parse(data);
    if (update.ontology) {
      ontology = update.ontology;
      keys = update.keys;
    }
    if (update.status) showStatus(update.status, update.cameras);
    if (update.times) extendPlots(update);
  };
  socket.onclose = reconnect;
}

function reconnect() {
  socket.onclose = null;
  socket.onmessage = null;
  socket.close();
  if (status) play("lost");
  status = null;
  $("banner").dataset.state = "error";
  $("state").textContent = "NO RECORDER";
  $("timer").textContent = "";
  setTimeout(connect, RECONNECT_MS);
}

/**
 * Sends a command, and returns whether there was a recorder to send it to.
 * @param {string} line
 */
function send(line, ageMs = 0) {
  if (socket.readyState !== WebSocket.OPEN) {
    play("refusal");
    showReply(`${line}: not sent, as there is no recorder`, "failure");
    return false;
  }
  socket.send(JSON.stringify({ line, age_ms: ageMs }));
  showReply(`${line} …`, "dim");
  return true;
}

/**
 * @param {string} text
 * @param {string} className
 */
function showReply(text, className) {
  $("reply").textContent = text;
  $("reply").className = className;
}

/**
 * Rebuilds a panel only when what it shows has changed, so that a click on it is never lost.
 * @param {string} id
 * @param {unknown} shown
 * @param {() => Child[]} build
 */
function updatePanel(id, shown, build) {
  const panel = $(id);
  const text = JSON.stringify(shown);
  if (panel.dataset.shown === text) return;
  panel.dataset.shown = text;
  panel.replaceChildren(...present(build()));
  panel.hidden = panel.children.length === 0;
}

/**
 * @param {string} text
 * @param {string} line
 */
const commandButton = (text, line, className = "") => button({ className }, () => send(line), text);

/** @param {Reply} reply */
function announceReply({ accepted, line, message, verb }) {
  if (!accepted) {
    showReply(`✗ ${line}: ${message}`, "failure");
    play("refusal");
    return;
  }
  const addsNothing = [line, "noted"].includes(message);
  showReply(addsNothing ? `✓ ${line}` : `✓ ${line}: ${message}`, "success");
  if (verb.endsWith("start")) play("start");
  else if (["stop", "discard"].includes(verb)) play("stop");
  else play("tag");
}

/** @param {Status} status */
const silentTopics = ({ streams }) =>
  streams.filter(({ required, state }) => required && state === "silent").map(({ topic }) => topic);

/**
 * @param {Status} previous
 * @param {Status} next
 */
function announceChanges(previous, next) {
  if (next.reply.sequence !== previous.reply.sequence) announceReply(next.reply);
  const hasFailed = next.state === "error" && previous.state !== "error";
  const hasLostTopic = silentTopics(next).some((topic) => !silentTopics(previous).includes(topic));
  if (hasFailed || hasLostTopic) play("lost");
}

/**
 * @param {Status} next
 * @param {string[]} cameras
 */
function showStatus(next, cameras) {
  if (status) announceChanges(status, next);
  status = next;
  statusReceivedAt = performance.now();
  const recording = next.state === "recording";
  showBanner(next, recording);
  showHealth(next);
  showControls(next, recording);
  showVocabulary(next, recording);
  showProposal(recording ? undefined : next.takes[0]);
  showPlan(next.plan);
  showTakes(next.takes);
  showKeys(recording);
  updatePanel("cameras", cameras, () => cameras.map(preview));
  arrange($("cameras"));
}

/** @param {number} minutes Negative if unknown. */
function diskText(minutes) {
  if (minutes < 0) return "";
  return minutes > 180 ? `disk ${Math.round(minutes / 60)} h` : `disk ${Math.floor(minutes)} min`;
}

/**
 * @param {Status} status
 * @param {boolean} recording
 */
function showBanner({ state, plan, instruction, open_segments, disk_minutes_left }, recording) {
  const planned = plan.find((task) => task.current);
  const labels = open_segments.map(({ arm, label }) => (arm ? `${arm}: ${label}` : label));
  $("banner").dataset.state = state;
  $("state").textContent = recording ? "● REC" : state.toUpperCase();
  $("instruction").textContent = recording
    ? instruction
    : planned?.instruction || planned?.task || "";
  $("labels").textContent = labels.join("  ›  ");
  $("disk").textContent = diskText(disk_minutes_left);
}

/** @param {Status} status */
function showHealth({ problems, streams }) {
  updatePanel("problems", problems, () =>
    problems.slice(0, 3).map((text) => el("div", { className: "cut", title: text }, `⚠ ${text}`)),
  );
  const shown = streams
    .filter((stream) => stream.required)
    .map(({ topic, state, rate_hz }) => ({ topic, state, rate: Number(rate_hz.toPrecision(2)) }));
  updatePanel("streams", shown, () =>
    shown.map(({ topic, state, rate }) => {
      const detail = state === "ok" ? `${rate} Hz` : state;
      return el("span", {}, el("b", { className: state }, "● "), `${topic} ${detail}`);
    }),
  );
}

/**
 * @param {Status} status
 * @param {boolean} recording
 */
function showControls({ state, plan }, recording) {
  $("line").placeholder = recording ? "Say something, or /command" : "Instruction, or /command";
  updatePanel("main", state, () => {
    if (state === "ready") return [commandButton("Start", "start", "go")];
    if (!recording) return [commandButton("Start anyway", "force-start")];
    return [
      commandButton("Success", "stop success", "go"),
      commandButton("Failure", "stop failure", "halt"),
      commandButton("Stop", "stop"),
    ];
  });
  const subtask = plan.find((task) => task.current)?.next_subtask;
  updatePanel("minor", [recording, subtask, plan.length], () => [
    recording && commandButton(subtask ? `Next: ${subtask}` : "Next", "next", "grow"),
    !recording && plan.length > 1 && commandButton("Skip task", "next", "grow"),
    commandButton("Undo", "undo", "grow"),
    commandButton("Discard", "discard", "grow"),
  ]);
}

/**
 * @param {Status} status
 * @param {boolean} recording
 */
function showVocabulary({ open_segments, plan }, recording) {
  const open = open_segments.map(({ tier, label }) => `${tier} ${label}`);
  const verbsBetweenTakes = plan.length ? [] : ["task"];
  const verbs = recording ? ["subtask", "action", "flag"] : verbsBetweenTakes;
  updatePanel("vocabulary", [recording, open, ontology], () =>
    verbs.flatMap((verb) => {
      const buttons = Object.keys(ontology[`${verb}s`] ?? {}).map((label) => {
        const line = `${verb} ${label}`;
        return commandButton(label.replaceAll("_", " "), line, open.includes(line) ? "on" : "");
      });
      return [el("h2", {}, verb), el("div", { className: "row wrap" }, ...buttons)];
    }),
  );
}

/** @param {boolean} recording */
function showKeys(recording) {
  updatePanel("keys", [recording, keys], () => {
    const rows = Object.entries(keys).map(([key, [betweenTakes, duringTake]]) => {
      const action = recording ? duringTake : betweenTakes;
      return action && action !== "talk" && el("div", {}, el("kbd", {}, key), ` ${action}`);
    });
    return [el("h2", {}, "Keys"), ...rows];
  });
}

/**
 * Asks for the outcome of the last take, if it has none yet.
 * @param {TakeSummary} [take]
 */
function showProposal(take) {
  updatePanel("proposal", take ?? null, () => {
    if (!take || take.outcome || take.discarded) return [];
    const success = commandButton("Success", "outcome success");
    const failure = commandButton("Failure", "outcome failure");
    if (!take.proposed) return [success, failure];
    const text = `Confirm ${take.proposed}: ${take.reason}`;
    return take.proposed === "success"
      ? [commandButton(text, "confirm", "go"), failure]
      : [commandButton(text, "confirm", "halt"), success];
  });
}

/** @param {PlanProgress[]} plan */
function showPlan(plan) {
  /** @param {PlanProgress} task */
  const row = (task) =>
    el(
      "div",
      { className: task.current ? "row" : "row dim" },
      el("span", { className: "grow cut" }, task.instruction || task.task),
      el("progress", { value: task.done, max: task.target }),
      `${task.done}/${task.target}`,
    );
  updatePanel("plan", plan, () => (plan.length ? [el("h2", {}, "Plan"), ...plan.map(row)] : []));
}

/** @param {TakeSummary[]} takes */
function showTakes(takes) {
  /** @param {TakeSummary} take */
  const row = (take) =>
    el(
      "div",
      { className: "row" },
      el("span", { className: "dim" }, take.episode.split("_").pop()),
      el("span", { className: "grow cut" }, take.instruction),
      el("span", { className: "dim" }, clock(take.duration_s)),
      take.discarded
        ? el("b", { className: "dim" }, "discarded")
        : el("b", { className: take.outcome }, take.outcome || "?"),
    );
  updatePanel("takes", takes, () =>
    takes.length ? [el("h2", {}, "Last takes"), ...takes.slice(0, 5).map(row)] : [],
  );
}

/**
 * A figure that keeps fetching a camera's newest image.
 * @param {string} topic
 */
function preview(topic) {
  const canvas = el("canvas");
  const notice = el("p", { className: "notice" });
  async function drawNewest() {
    const response = await fetch(`preview?${new URLSearchParams({ topic })}`);
    notice.textContent = response.ok ? "" : `No picture: ${await response.text()}`;
    if (!response.ok) return;
    const picture = await createImageBitmap(await response.blob());
    const { pen, width, height } = surface(canvas);
    fit(pen, picture, width, height);
    picture.close();
    canvas.dataset.drawn = "yes";
  }
  async function refresh() {
    // A failed preview is tried again. The operator sees the stream's health elsewhere.
    if (!document.hidden) await drawNewest().catch(console.debug);
    if (canvas.isConnected) setTimeout(refresh, PREVIEW_MS);
  }
  setTimeout(refresh);
  return el("figure", {}, canvas, notice, el("figcaption", { className: "cut" }, topic));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const key = KEY_NAMES[event.key] ?? event.key.toLowerCase();
  const isForBrowser =
    targetOf(event).matches("input") || event.ctrlKey || event.metaKey || event.altKey;
  if (isForBrowser || !Object.hasOwn(keys, key) || socket.readyState !== WebSocket.OPEN) return;
  event.preventDefault();
  if (event.repeat) return;
  const down = event.type === "keydown";
  if (down) showReply(`[${key}] …`, "dim");
  socket.send(JSON.stringify({ key, down }));
}

/** @param {SubmitEvent} event */
function onSubmit(event) {
  event.preventDefault();
  const text = $("line").value.trim();
  const verb = status?.state === "recording" ? "say" : "start";
  const line = text.startsWith("/") ? text.slice(1) : `${verb} ${text}`;
  // A remark is dated from when its typing began.
  const ageMs = line.startsWith("say") ? performance.now() - typingSince : 0;
  if (text && !send(line, ageMs)) return;
  typingSince = 0;
  $("line").value = "";
  $("line").blur(); // so that a pedal works again
}

async function unmute() {
  await enableSound();
  $("mute").hidden = true;
}

function tick() {
  if (!status) return;
  const { started_ns, stamp_ns } = status;
  $("timer").textContent = started_ns ? clock((stamp_ns - started_ns) / 1e9) : "";
  if (performance.now() - statusReceivedAt > STATUS_TIMEOUT_MS) reconnect();
}

$("line").oninput = () => {
  typingSince ||= performance.now();
};
$("form").onsubmit = onSubmit;
addEventListener("keydown", onKey);
addEventListener("keyup", onKey);
addEventListener("keydown", unmute);
addEventListener("pointerup", unmute);
setInterval(tick, 200);
connect();
