// What the page and the engine say to each other. `protocol.rs` has the same for the engine.

/**
 * @typedef {object} Design
 * @property {string | null} text null if it is as written
 * @property {string | null} variant
 * @property {[string, string][]} values each path and value
 *
 * @typedef {object} State what the address keeps
 * @property {Design} state
 * @property {Design | null} pinned
 * @property {[string, string] | null} zoom
 * @property {string[] | null} charts null for the most telling
 *
 * @typedef {State & {page: number, replications: number, glimpse: number | null, is_dark: boolean, is_narrow: boolean}} Question
 *
 * @typedef {{path: string, written: string, values: string[], is_choice: boolean}} Slider
 * @typedef {{key: string, points: [number, string, string][]}} Series
 * @typedef {{frame: number[], title: string, time_s: [number, number] | null, series: Series[]}} Probe
 * @typedef {{name: string, title: string, svg: string | null, probes: Probe[]}} Chart
 * @typedef {{passes: boolean | null, verdict: string, tables: string, caveats: string[], charts: Chart[]}} Picture
 *
 * @typedef {object} Answer
 * @property {"answer"} kind
 * @property {number} done
 * @property {number} of
 * @property {string} title
 * @property {string} description
 * @property {string[]} variants
 * @property {Slider[]} sliders
 * @property {Picture} picture
 * @property {[number, number]} measured_s
 * @property {string} toml
 * @property {string} csv
 *
 * @typedef {{kind: "mistake", message: string, line: number | null}} Mistake
 * @typedef {Answer | Mistake} Reply
 *
 * @typedef {object} Carried what is written into the page
 * @property {{file: string, text: string}} setup
 * @property {string | null} engine gzipped WebAssembly in Base64, if the page is saved
 * @property {string} worker
 */

export {};
