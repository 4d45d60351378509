// Runs in the audio thread, and turns the microphone's rate into the kit's 16 kHz of int16.
// Not every browser will connect a microphone to an AudioContext of another rate.

const FEED_HZ = 16000;
const CUTOFF_HZ = 7700;
const MESSAGE_SAMPLES = 640;
const STEP = sampleRate / FEED_HZ;
const REACH = Math.ceil(24 * STEP); // Input samples on each side of an output sample.
const BAND = Math.min((2 * CUTOFF_HZ) / sampleRate, 1);

// A low-pass filter: a sinc under a Hann window.
function weight(distance) {
  const angle = Math.PI * BAND * distance;
  return (
    BAND *
    (angle ? Math.sin(angle) / angle : 1) *
    (0.5 + 0.5 * Math.cos((Math.PI * distance) / REACH))
  );
}

registerProcessor(
  "resampler",
  class extends AudioWorkletProcessor {
    held = [];
    position = REACH; // Of the next output sample, in `held`.
    output = [];

    process([[samples]]) {
      this.held.push(...(samples ?? []));
      for (; this.position + REACH < this.held.length; this.position += STEP) {
        let sum = 0;
        for (let i = Math.ceil(this.position - REACH); i < this.position + REACH; i++) {
          sum += this.held[i] * weight(i - this.position);
        }
        this.output.push(Math.round(32767 * Math.max(-1, Math.min(1, sum))));
      }
      this.position -= this.held.splice(0, Math.floor(this.position - REACH)).length;
      if (this.output.length >= MESSAGE_SAMPLES)
        this.port.postMessage(Int16Array.from(this.output.splice(0)));
      return true;
    }
  },
);
