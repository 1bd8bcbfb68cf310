// The operator's eyes are on the robot, so each thing that matters has a tune of its own.

/** @satisfies {Record<string, {type: OscillatorType, noteSeconds: number, notesHz: number[]}>} */
const TUNES = {
  start: { type: "sine", noteSeconds: 0.09, notesHz: [523, 784, 1047] },
  stop: { type: "sine", noteSeconds: 0.12, notesHz: [784, 392] },
  tag: { type: "triangle", noteSeconds: 0.05, notesHz: [1175] },
  refusal: { type: "sawtooth", noteSeconds: 0.16, notesHz: [147, 139] },
  lost: { type: "square", noteSeconds: 0.14, notesHz: [988, 659, 988, 659, 988, 659] },
};
/** @type {AudioContext | null} */
let audio = null;

/** Call this on a touch or a key: browsers allow sound only after one. */
export function enableSound() {
  audio ??= new AudioContext();
  return audio.resume();
}

/** @param {keyof typeof TUNES} name */
export function play(name) {
  document.body.dataset.sound = name;
  if (!audio) return;
  const { type, noteSeconds, notesHz } = TUNES[name];
  for (const [index, frequency] of notesHz.entries()) {
    const oscillator = new OscillatorNode(audio, { type, frequency });
    const volume = new GainNode(audio);
    const start = audio.currentTime + index * noteSeconds;
    volume.gain.setValueAtTime(0.25, start).exponentialRampToValueAtTime(0.02, start + noteSeconds);
    oscillator.connect(volume).connect(audio.destination);
    oscillator.start(start);
    oscillator.stop(start + noteSeconds);
  }
}
