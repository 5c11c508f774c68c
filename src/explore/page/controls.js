// The sliders and the editor.

import { element, make } from "page/dom";

/** @import { Mistake, Slider } from "./types.js" */

/** @typedef {(path: string, value: string | null) => void} OnMove null puts it back as written */

const LINE_HEIGHT = 20;

/**
 * By the slider as JSON. A row that stays the same is kept, so that it keeps the focus and a drag.
 * @type {Map<string, {row: HTMLElement, show: (value: string | undefined) => void}>}
 */
let rows = new Map();

/**
 * @param {Slider} slider
 * @param {OnMove} onMove
 */
function makeRow({ path, written, values, is_choice }, onMove) {
  const id = `set.${path}`;
  /** @param {string} value */
  const move = (value) => {
    show(value);
    onMove(path, value === written || value === "" ? null : value);
  };
  const isList = is_choice && values.length > 0;
  const options = [...new Set([...values, written])].map((value) => make("option", { value }, value));
  const field = isList ? make("select", { id }, ...options) : make("input", { id, autocomplete: "off" });
  field.onchange = () => move(field.value.trim());
  const range = make("input", { type: "range", min: "0", max: `${values.length - 1}`, ariaLabel: `${path}, slider` });
  range.oninput = () => move(values[range.valueAsNumber] ?? written);
  const back = make("button", { type: "button", title: `Back to ${written}`, ariaLabel: `Reset ${path}` }, "↺");
  back.onclick = () => {
    move(written);
    field.focus();
  };
  const name = path.replace(/^(controller|fleet|source|queue|event)\./, "");
  const dot = name.indexOf(".") + 1;
  const label = make("label", { htmlFor: id, title: path }, make("span", {}, name.slice(0, dot)), name.slice(dot));
  const row = make("div", { className: "slider" }, label, field, back, ...(is_choice ? [] : [range]));

  /** @param {string} value */
  function show(value = written) {
    field.value = range.ariaValueText = value;
    if (values.includes(value)) range.value = `${values.indexOf(value)}`;
    row.classList.toggle("moved", value !== written);
  }
  /** What is being typed is left alone. */
  const showUnlessTyping = (/** @type {string | undefined} */ value) => {
    if (document.activeElement !== field) show(value);
  };
  return { row, show: showUnlessTyping };
}

/**
 * @param {Slider[]} sliders
 * @param {Map<string, string>} values
 * @param {OnMove} onMove
 */
export function showSliders(sliders, values, onMove) {
  const earlier = rows;
  rows = new Map();
  for (const slider of sliders) {
    const key = JSON.stringify(slider);
    const own = earlier.get(key) ?? makeRow(slider, onMove);
    own.show(values.get(slider.path));
    rows.set(key, own);
  }
  if ([...rows.keys()].join() !== [...earlier.keys()].join()) {
    element("sliders").replaceChildren(...[...rows.values()].map((own) => own.row));
  }
}

/**
 * @param {string[]} names
 * @param {string | null} chosen
 */
export function showVariants(names, chosen) {
  const list = element("variant", HTMLSelectElement);
  if (names.join() !== [...list.options].map((option) => option.value).join()) {
    list.replaceChildren(...names.map((value) => make("option", { value }, value)));
  }
  list.value = chosen ?? "baseline";
  element("variant-row").hidden = names.length < 2;
}

/**
 * Beside its line if it is in the text, and else with the sliders.
 * @param {Mistake | null} mistake
 */
export function showMistake(mistake) {
  const [line, editor, mark] = [mistake?.line ?? null, element("text"), element("marked-line")];
  const isInText = line !== null && element("editing", HTMLDetailsElement).open;
  for (const [id, isOwn] of Object.entries({ "text-mistake": isInText, "value-mistake": !isInText })) {
    Object.assign(element(id), { hidden: !mistake || !isOwn, textContent: mistake?.message ?? "" });
  }
  mark.hidden = line === null;
  editor.ariaInvalid = `${line !== null}`;
  editor.onscroll = () => (mark.style.top = `${((line ?? 1) - 1) * LINE_HEIGHT - editor.scrollTop}px`);
  editor.dispatchEvent(new Event("scroll"));
  if (isInText) element("text-mistake").scrollIntoView({ block: "nearest" });
}
