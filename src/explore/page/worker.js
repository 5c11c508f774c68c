// Runs the simulator off the page's thread. Its first message brings the module and the setup.

/** @typedef {{memory: WebAssembly.Memory, reserve: (length: number) => number, answer: () => number}} Exports */

/** @type {Exports} */
let simulator;

/** @param {number} length */
function buffer(length) {
  // Reserving may grow the memory, so that comes first.
  const place = simulator.reserve(length) >>> 0;
  return new Uint8Array(simulator.memory.buffer, place, length);
}

/** @param {MessageEvent<{module?: WebAssembly.Module, message: string}>} event */
onmessage = ({ data: { module, message } }) => {
  if (module) simulator = /** @type {Exports} */ (new WebAssembly.Instance(module).exports);
  const bytes = new TextEncoder().encode(message);
  buffer(bytes.length).set(bytes);
  const reply = new TextDecoder().decode(buffer(simulator.answer()));
  if (reply) postMessage(reply);
};
