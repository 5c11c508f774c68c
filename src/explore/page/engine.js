// The two ways to reach the simulator: the program that serves the page, or a worker within it.

/** @import { Carried, Question, Reply } from "./types.js" */

/** @typedef {(question: Question, signal: AbortSignal) => Promise<Reply>} Engine */

/** A worker that is busy for longer is replaced. That loses its runs, so a quick one may finish. */
const PATIENCE_MS = 100;

/** @type {Engine} */
async function served(question, signal) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, signal };
  const response = await fetch("ask", { ...request, body: JSON.stringify(question) }).catch(() => {
    throw new Error("the server has stopped: run fleetsim explore again");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {string} packed */
async function compile(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unpacked).arrayBuffer());
}

/**
 * @param {Carried} carried
 * @param {string} packed
 * @returns {Engine}
 */
function saved({ setup, worker: source }, packed) {
  const [module, script] = [compile(packed), URL.createObjectURL(new Blob([source], { type: "text/javascript" }))];
  /** @type {Worker | null} */
  let idle = null;
  /** @type {Promise<unknown>} */
  let latest = Promise.resolve();

  /** @type {Engine} */
  async function ask(question, signal) {
    const compiled = await module;
    signal.throwIfAborted();
    const worker = idle ?? new Worker(script);
    if (worker !== idle) worker.postMessage({ module: compiled, message: JSON.stringify(setup) });
    idle = null;
    return new Promise((resolve, reject) => {
      /** @param {string} why */
      const giveUp = (why) => {
        worker.terminate();
        reject(new Error(why));
      };
      let timer = 0;
      const onAbort = () => (timer = setTimeout(giveUp, PATIENCE_MS, "cancelled"));
      signal.addEventListener("abort", onAbort);
      worker.onerror = () => giveUp("the simulator stopped, most likely for lack of memory: try less");
      worker.onmessage = ({ data }) => {
        clearTimeout(timer);
        signal.removeEventListener("abort", onAbort);
        idle = worker;
        resolve(JSON.parse(data));
      };
      worker.postMessage({ message: JSON.stringify(question) });
    });
  }

  return (question, signal) => {
    const reply = latest.then(() => ask(question, signal));
    latest = reply.catch(() => null);
    return reply;
  };
}

/**
 * @param {Carried} carried
 * @returns {Engine}
 */
export function connect(carried) {
  return carried.engine === null ? served : saved(carried, carried.engine);
}
