// Plays `ui.tone` and `ui.sfx`. The kit's own effects are not public, so each is a short chirp here.

const VOLUME = 0.12;
const LOUDEST_VELOCITY = 127;
const A4_NOTE = 69;
const A4_HZ = 440;
const EFFECT = { wave: "square", velocity: 70, ms: 90 };
const LOWEST_EFFECT_NOTE = 72;
let audio;

// A browser keeps a page silent until its user has done something.
for (const name of ["pointerdown", "keydown"]) {
  addEventListener(
    name,
    () => {
      audio ??= new AudioContext();
    },
    { once: true },
  );
}

export function play(sound) {
  if (!audio) return;
  const { note, wave, velocity, ms } =
    "effect" in sound ? { ...EFFECT, note: LOWEST_EFFECT_NOTE + (sound.effect % 21) } : sound;
  const frequency = Math.min(A4_HZ * 2 ** ((note - A4_NOTE) / 12), audio.sampleRate / 2);
  const oscillator = new OscillatorNode(audio, {
    type: wave === "saw" ? "sawtooth" : wave,
    frequency,
  });
  const envelope = new GainNode(audio, { gain: VOLUME * Math.min(velocity / LOUDEST_VELOCITY, 1) });
  const end = audio.currentTime + ms / 1000;
  const FADE_SECONDS = 0.01;
  envelope.gain.setTargetAtTime(0, end, FADE_SECONDS);
  oscillator.connect(envelope).connect(audio.destination);
  oscillator.start();
  oscillator.stop(end + 5 * FADE_SECONDS);
}
