// The page's state, which lives in its address.

/** @import { Design, State } from "./types.js" */

/** @returns {Design} */
export function asWritten() {
  return { text: null, variant: null, values: [] };
}

/**
 * @param {URLSearchParams} fields
 * @param {string} prefix
 * @returns {Design}
 */
function readDesign(fields, prefix) {
  const set = `${prefix}set.`;
  const own = [...fields].filter(([key]) => key.startsWith(set));
  return {
    text: fields.get(`${prefix}text`),
    variant: fields.get(`${prefix}variant`),
    values: own.map(([key, value]) => [key.slice(set.length), value]),
  };
}

/**
 * @param {URLSearchParams} fields
 * @param {string} prefix
 * @param {Design} design
 */
function writeDesign(fields, prefix, { text, variant, values }) {
  if (variant !== null) fields.set(`${prefix}variant`, variant);
  for (const [path, value] of values) fields.set(`${prefix}set.${path}`, value);
  if (text !== null) fields.set(`${prefix}text`, text);
}

/** @returns {State} */
export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [from, to, charts] = ["from", "to", "charts"].map((key) => fields.get(key));
  return {
    state: readDesign(fields, ""),
    pinned: fields.has("pinned") ? readDesign(fields, "pinned.") : null,
    zoom: from && to ? [from, to] : null,
    charts: charts?.split(" ") ?? null,
  };
}

/** @param {State} state */
export function writeAddress({ state, pinned, zoom, charts }) {
  const fields = new URLSearchParams();
  writeDesign(fields, "", state);
  if (pinned) {
    fields.set("pinned", "1");
    writeDesign(fields, "pinned.", pinned);
  }
  if (zoom) {
    fields.set("from", zoom[0]);
    fields.set("to", zoom[1]);
  }
  if (charts) fields.set("charts", charts.join(" "));
  history.replaceState(null, "", `#${fields}`);
}

/** @param {Design} design */
export function inWords({ text, variant, values }) {
  const parts = [variant, text === null ? null : "an edited scenario", ...values.map((it) => it.join(" = "))];
  return parts.filter(Boolean).join(", ") || "the scenario as written";
}
