// What the servers send and the pages keep. Only the type checker reads this file.

/** A position as x and y. A cuboid's corner also has z. */
type Point = number[];
type Pen = CanvasRenderingContext2D;
type Child = Node | string | false | null | undefined;

/** The elements of live.html and review.html that are used as more than an HTMLElement. */
interface ElementsById {
  answer: HTMLInputElement;
  ask: HTMLDialogElement;
  author: HTMLInputElement;
  filters: HTMLFormElement;
  help: HTMLDialogElement;
  instruction: HTMLInputElement;
  line: HTMLInputElement;
  plot: HTMLCanvasElement;
  timeline: HTMLCanvasElement;
}
type ElementWithId<Id> = Id extends keyof ElementsById ? ElementsById[Id] : HTMLElement;

/** Signals that share their times, in seconds. An unknown value is null. */
interface Series {
  times: number[];
  lines: (number | null)[][];
}

/** The labels of each tier, of flags and of objects: core/ontology.py. */
type Ontology = Record<string, Record<string, { keypoints?: string[] }> | undefined>;

// The live page: web/live/server.py and core/status.py.

interface LiveSegment {
  id: string;
  tier: string;
  label: string;
  arm: string;
  start_ns: number;
  end_ns: number | null;
}

interface LiveEvent {
  type: string;
  arm: string;
  stamp_ns: number;
}

interface TakeSummary {
  episode: string;
  instruction: string;
  duration_s: number;
  outcome: string;
  proposed: string;
  reason: string;
  discarded: boolean;
}

interface PlanProgress {
  task: string;
  instruction: string;
  done: number;
  target: number;
  current: boolean;
  next_subtask: string;
}

interface Reply {
  sequence: number;
  line: string;
  verb: string;
  accepted: boolean;
  message: string;
}

interface Status {
  stamp_ns: number;
  state: "waiting" | "ready" | "recording" | "error";
  started_ns: number | null;
  instruction: string;
  open_segments: LiveSegment[];
  reply: Reply;
  streams: { topic: string; state: string; required: boolean; rate_hz: number }[];
  problems: string[];
  disk_minutes_left: number;
  takes: TakeSummary[];
  plan: PlanProgress[];
}

interface PlotUpdate {
  times: number[];
  arms: Record<string, { force: (number | null)[][]; gripper: (number | null)[] }>;
  events: LiveEvent[];
  primitives: LiveSegment[];
}

// The review page: web/review/episode_view.py. Times are seconds from the episode's start.

interface EpisodeRow {
  key: string;
  title: string;
  seconds: number;
  outcome: string;
  review: string;
  check: string;
  why: string;
}

interface Listing {
  name: string;
  author: string;
  tasks: string[];
  /** The fields of an EpisodeRow, in order. */
  rows: [string, string, number, string, string, string, string][];
}

interface Sensor {
  topic: string;
  times: number[];
  size?: [number, number];
  cloud?: boolean;
}

interface Episode {
  duration: number;
  frames: number[];
  sensors: Sensor[];
  arms: Record<string, Record<string, Series | null>>;
  ontology: Ontology;
  incidents: { start: number; end: number; text: string }[];
  unobservable: Record<string, Record<string, string>>;
  notes: Notes;
}

/** A segment, an event or a tag. */
interface Item {
  id: string;
  arm: string;
  source: string;
  start: number;
  /** Only a segment has an end and a tier. */
  end?: number;
  tier?: string;
  known?: boolean;
  /** Only an event has a type and a brief. */
  type?: string;
  brief?: string;
  /** Only a tag has a verb and a text. */
  verb?: string;
  text?: string;
  label?: string;
}
type Edge = "start" | "end";

interface Outcome {
  result: string;
  reason: string;
}

/** The part of an episode that edits change. */
interface Notes {
  version: number;
  instruction: string;
  paraphrases: string[];
  outcome: Outcome | null;
  proposed_outcome: Outcome | null;
  review: string;
  context: Record<string, string>;
  warnings: string[];
  segments: Item[];
  events: Item[];
  tags: Item[];
  clips: { start: number; outcome: Outcome | null }[];
  /** The times at which a model has proposed labels. */
  proposals: number[];
}

/** A row of the timeline. */
interface Track {
  kind: "segment" | "event" | "tag";
  name: string;
  items: Item[];
  tier?: string;
  arm?: string;
}

interface Label {
  id: string;
  shape: string;
  category: string;
  topic: string;
  track: string;
  source: string;
  confidence: number;
  keyframe: boolean;
  values: number[];
  attributes: Record<string, string>;
  colour: string;
  /** In a camera, the lines that draw it. */
  strokes: Point[][];
  /** In the view from above, a cuboid's corners. */
  corners?: Point[];
  /** A mask as a base64 PNG, and the same once it is loaded. */
  png?: string;
  picture?: HTMLImageElement;
}

/** One change to an episode: `Operation` in web/review/editing.py. */
interface Operation {
  op: "add" | "update" | "delete";
  kind: "event" | "segment" | "tag" | "label";
  [field: string]: unknown;
}
