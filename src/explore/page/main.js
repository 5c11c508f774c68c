// Asks the engine whenever the state changes, and shows what it answers.

import { showCharts, showGlimpse } from "page/charts";
import { showMistake, showSliders, showVariants } from "page/controls";
import { download, element, make } from "page/dom";
import { connect } from "page/engine";
import { asWritten, inWords, readAddress, writeAddress } from "page/state";

/** @import { Answer, Carried, Design, Reply, State } from "./types.js" */

/** Replications are asked for in batches of about this long, so that a move never waits for many. */
const BATCH_MS = 80;
/** Where a replication takes longer than the first of these, a glimpse of about the second comes before it. */
const [SLOW_MS, GLIMPSE_MS] = [130, 50];
/** Nothing is run until typing pauses so long. */
const TYPING_MS = 350;
/** Further replications wait so long for another move. */
const SETTLING_MS = 120;

/** @type {Carried} */
const carried = JSON.parse(element("carried").textContent ?? "");
const engine = connect(carried);
const page = Math.floor(Math.random() * 2 ** 48);
const dark = matchMedia("(prefers-color-scheme: dark)");
const narrow = matchMedia("(max-width: 40rem)");
const editor = element("text", HTMLTextAreaElement);
const zoomFrom = element("zoom-from", HTMLInputElement);
const zoomTo = element("zoom-to", HTMLInputElement);

let state = readAddress();
let replicationMs = 0;
let asking = new AbortController();
/** @type {Answer | null} */
let shown = null;

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * @param {string} text
 * @param {"waiting" | "failed" | Answer} stage
 */
function showStatus(text, stage) {
  const progress = element("progress", HTMLProgressElement);
  const isStale = typeof stage === "string";
  document.body.classList.toggle("stale", isStale);
  document.querySelectorAll(".glimpse").forEach((figure) => figure.classList.remove("glimpse"));
  element("results").ariaBusy = `${stage === "waiting"}`;
  element("status-text").textContent = text;
  progress.hidden = stage === "failed" || (!isStale && stage.done === stage.of);
  if (isStale) progress.removeAttribute("value");
  else progress.value = stage.done / stage.of;
  for (const id of ["save-toml", "save-csv", "pin"]) element(id, HTMLButtonElement).disabled = isStale;
}

/** @param {Answer} answer */
function show(answer) {
  const { title, description, picture, done, of } = answer;
  shown = answer;
  document.title = element("title").textContent = title;
  element("description").textContent = description;
  element("verdict").textContent = (done < of ? "So far: " : "") + picture.verdict;
  element("status-bar").className = picture.passes === null ? "" : picture.passes ? "passes" : "fails";
  // The engine has escaped all text in them.
  element("tables").innerHTML = picture.tables;
  element("caveats").replaceChildren(...picture.caveats.map((caveat) => make("p", {}, caveat)));
  showVariants(answer.variants, state.state.variant);
  showSliders(answer.sliders, new Map(state.state.values), move);
  showCharts(picture.charts, zoom, (charts) => change({ charts }));
  showMistake(null);
  const replications = of === 1 ? "replication" : "replications";
  showStatus(done < of ? `${done} of ${of} ${replications}…` : `${of} ${replications}`, answer);
}

/**
 * None if a later question has taken its place, or if it cannot run.
 * @param {number} replications
 * @param {number | null} glimpse
 * @param {AbortSignal} signal
 */
async function answer(replications, glimpse, signal) {
  if (signal.aborted) return null;
  const question = { ...state, page, replications, glimpse, is_dark: dark.matches, is_narrow: narrow.matches };
  /** @type {Reply} */
  const reply = await engine(question, signal).catch((/** @type {Error} */ { message }) => ({
    kind: /** @type {const} */ ("mistake"),
    message: `error: ${message}`,
    line: null,
  }));
  if (signal.aborted) return null;
  if (reply.kind === "answer") return reply;
  writeAddress(state);
  showMistake(reply);
  showStatus(shown ? "That cannot run. What is shown is the last that could" : "That cannot run", "failed");
  return null;
}

/**
 * The first picture has one replication, or only its start if that is slow. Each later one is firmer.
 * @param {number} wait in milliseconds
 */
async function ask(wait = 0) {
  asking.abort();
  const { signal } = (asking = new AbortController());
  showStatus(shown ? "Simulating… what is shown is out of date" : "Simulating…", "waiting");
  if (wait > 0) await pause(wait);
  if (replicationMs > SLOW_MS && state.zoom === null) {
    const start = await answer(1, GLIMPSE_MS / replicationMs, signal);
    if (!start) return;
    showGlimpse(start.picture.charts);
    element("status-text").textContent = "Simulating… the charts have the start, and what is dimmed is out of date";
  }
  for (let replications = 1, before = 0; ; ) {
    const began = performance.now();
    const reply = await answer(replications, null, signal);
    if (!reply) return;
    const each = (performance.now() - began) / (reply.done - before);
    show(reply);
    if (before === 0) {
      // A design that was run before is quick, and says little of the next.
      replicationMs = Math.max(each, 0.7 * replicationMs);
      await pause(SETTLING_MS);
      if (!signal.aborted) writeAddress(state);
    }
    if (reply.done === reply.of) return;
    [before, replications] = [reply.done, reply.done + Math.max(1, Math.floor(BATCH_MS / each), reply.done >> 2)];
  }
}

function showState() {
  const text = state.state.text ?? carried.setup.text;
  if (editor.value !== text) editor.value = text;
  [zoomFrom.value, zoomTo.value] = state.zoom ?? ["", ""];
  element("zoom-out", HTMLButtonElement).disabled = state.zoom === null;
  element("pinned").hidden = state.pinned === null;
  element("pinned-text").textContent = state.pinned ? `Pinned: ${inWords(state.pinned)}` : "";
  if (shown) showSliders(shown.sliders, new Map(state.state.values), move);
}

/**
 * @param {Partial<State>} changes
 * @param {number} [wait]
 */
function change(changes, wait) {
  state = { ...state, ...changes };
  showState();
  void ask(wait);
}

/**
 * @param {Partial<Design>} changes
 * @param {number} [wait]
 */
function redesign(changes, wait) {
  change({ state: { ...state.state, ...changes } }, wait);
}

/**
 * @param {string} path
 * @param {string | null} value
 */
function move(path, value) {
  const others = state.state.values.filter(([own]) => own !== path);
  redesign({ values: value === null ? others : [...others, [path, value]] });
}

/**
 * To ends that are round to a hundredth of the stretch.
 * @param {number} from
 * @param {number} to
 */
function zoom(from, to) {
  const step = Math.max(1, 10 ** Math.floor(Math.log10(10 * (to - from))));
  const spell = (/** @type {number} */ seconds) => `${(Math.round((1000 * seconds) / step) * step) / 1000}s`;
  change({ zoom: [spell(from), spell(to)] });
}

editor.oninput = () => redesign({ text: editor.value === carried.setup.text ? null : editor.value }, TYPING_MS);
element("variant").onchange = () => redesign({ variant: element("variant", HTMLSelectElement).value });
element("reset").onclick = () => change({ state: asWritten(), zoom: null });
element("pin").onclick = () => change({ pinned: state.state });
element("unpin").onclick = () => change({ pinned: null });
element("zoom-out").onclick = () => change({ zoom: null });
element("zoom").onsubmit = (event) => {
  event.preventDefault();
  const [from, to] = shown?.measured_s ?? [0, 0];
  change({ zoom: [zoomFrom.value.trim() || `${from}s`, zoomTo.value.trim() || `${to}s`] });
};
element("save-toml").onclick = () => download("what-if.toml", shown?.toml ?? "", "application/toml");
element("save-csv").onclick = () => download("summary.csv", shown?.csv ?? "", "text/csv");
dark.onchange = narrow.onchange = () => change({});
onhashchange = () => change(readAddress());

element("editing", HTMLDetailsElement).open = state.state.text !== null;
change({});
