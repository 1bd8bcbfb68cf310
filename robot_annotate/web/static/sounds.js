// The operator's eyes are on the robot, so each thing that matters has a tune of its own.

const TUNES = {
  start: ["sine", 0.09, [523, 784, 1047]],
  stop: ["sine", 0.12, [784, 392]],
  tag: ["triangle", 0.05, [1175]],
  refusal: ["sawtooth", 0.16, [147, 139]],
  lost: ["square", 0.14, [988, 659, 988, 659, 988, 659]],
};
let audio = null;

/** Browsers allow sound only after a touch or a key. */
export const wake = () => (audio ??= new AudioContext()).resume();

export function play(name) {
  document.body.dataset.sound = name;
  const [type, length, notes] = TUNES[name];
  for (const [index, frequency] of audio ? notes.entries() : []) {
    const [voice, volume] = [new OscillatorNode(audio, { type, frequency }), new GainNode(audio)];
    const at = audio.currentTime + index * length;
    volume.gain.setValueAtTime(0.25, at).exponentialRampToValueAtTime(0.02, at + length);
    voice.connect(volume).connect(audio.destination);
    voice.start(at);
    voice.stop(at + length);
  }
}
