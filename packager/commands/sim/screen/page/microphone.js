// Sends the computer's microphone to the board, with none of the browser's clean-up for calls.
import { byId, toBase64 } from "./dom.js";
import { send, showProblem } from "./link.js";

const AS_IT_IS = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const button = byId("microphone");
let stopListening = null;

async function listen() {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: AS_IT_IS });
  const audio = new AudioContext();
  await audio.audioWorklet.addModule(new URL("resampler.js", import.meta.url));
  const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const resampler = new AudioWorkletNode(audio, "resampler", mono);
  resampler.port.onmessage = ({ data }) => send({ do: "sound", samples: toBase64(data.buffer) });
  audio.createMediaStreamSource(stream).connect(resampler);
  send({ do: "control", name: "quiet", value: null }); // Or a recording would play on instead.
  return () => {
    stream.getTracks().forEach((track) => track.stop());
    audio.close();
  };
}

async function toggle() {
  try {
    stopListening?.();
    stopListening = stopListening ? null : await listen();
  } catch (error) {
    showProblem(
      `The microphone did not start: ${error.message}\nAllow it for this page in the browser's address bar.`,
    );
  }
  button.ariaPressed = stopListening !== null;
}

let toggling = Promise.resolve(); // Clicks take turns, since the browser may be asking its user.
button.onclick = () => {
  toggling = toggling.then(toggle);
};
