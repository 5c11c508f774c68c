// The charts: values under the pointer or the arrow keys, zooming, and the choice of which to draw.

import { download, element, make } from "page/dom";

/** @import { Chart, Probe } from "./types.js" */

/** @typedef {(from: number, to: number) => void} OnZoom in seconds */

/** In pixels of a chart. A shorter drag is a click. */
const LEAST_DRAG = 15;
const KEY_STEPS = 100;

/**
 * @param {Probe} probe
 * @param {number} x
 */
function valuesAt({ title, series, time_s }, x) {
  const found = series.flatMap(({ key, points }) => {
    const point = time_s
      ? points.findLast(([own]) => own <= x)
      : points.reduce((best, next) => (Math.abs(next[0] - x) < Math.abs(best[0] - x) ? next : best));
    return point ? [{ key, point }] : [];
  });
  const lines = found.map(({ key, point: [, at, value] }) => `${key}: ${value}${time_s ? "" : ` at ${at}`}`);
  const heading = [title, time_s && found[0]?.point[1]].filter(Boolean).join(" at ");
  return [heading, ...lines].filter(Boolean).join("\n");
}

/**
 * @param {Probe} probe
 * @param {number} x
 */
function timeAt({ frame: [left = 0, , right = 1], time_s }, x) {
  const [from, to] = time_s ?? [0, 0];
  return from + ((to - from) * (x - left)) / (right - left);
}

class Figure {
  drawing = make("div", { className: "drawing", tabIndex: 0, role: "group" });
  cursor = make("div", { className: "cursor", hidden: true });
  tip = make("div", { className: "tip", hidden: true, role: "status" });
  /** Which panel is probed, where, and from where a zoom is being marked. */
  panel = 0;
  x = 0;
  /** @type {number | null} */
  anchor = null;

  /**
   * @param {Chart} chart
   * @param {OnZoom} onZoom
   */
  constructor(chart, onZoom) {
    this.chart = chart;
    this.onZoom = onZoom;
    const save = make("button", { type: "button", ariaLabel: `Save ${chart.title} as SVG` }, "SVG");
    save.onclick = () => download(`${chart.name}.svg`, this.chart.svg ?? "", "image/svg+xml");
    this.element = make("figure", { id: `chart-${chart.name}` }, this.drawing, this.cursor, this.tip, save);
    this.drawing.onpointermove = (event) => this.point(event);
    this.drawing.onpointerdown = (event) => {
      if (!this.point(event) || !this.probe?.time_s) return;
      this.anchor = this.x;
      this.drawing.setPointerCapture(event.pointerId);
    };
    this.drawing.onpointerup = () => this.zoom();
    this.drawing.onpointerleave = this.drawing.onpointercancel = this.drawing.onblur = () => this.hide();
    this.drawing.onkeydown = (event) => this.press(event);
  }

  get probe() {
    return this.chart.probes[this.panel];
  }

  get size() {
    return this.drawing.querySelector("svg")?.viewBox.baseVal ?? { width: 1, height: 1 };
  }

  /** @param {Chart} chart */
  show(chart) {
    if (chart.svg !== this.chart.svg || !this.drawing.firstChild) {
      // The engine has escaped all text in it.
      this.drawing.innerHTML = chart.svg ?? "";
      this.hide();
    }
    this.chart = chart;
    this.drawing.ariaLabel = `${chart.title}. Arrow keys give values; with Shift they mark a stretch, and Enter zooms to it.`;
  }

  hide() {
    this.anchor = null;
    this.cursor.hidden = this.tip.hidden = true;
  }

  /**
   * Gives whether it is on a panel.
   * @param {PointerEvent} event
   */
  point({ clientX, clientY }) {
    const box = this.drawing.getBoundingClientRect();
    const [x, y] = [clientX - box.left, clientY - box.top].map((own) => (own * this.size.width) / box.width);
    const holds = (/** @type {Probe} */ { frame: [left = 0, top = 0, right = 0, bottom = 0] }) =>
      left <= Number(x) && Number(x) <= right && top <= Number(y) && Number(y) <= bottom;
    const panel = this.anchor === null ? this.chart.probes.findIndex(holds) : this.panel;
    if (panel < 0) this.hide();
    else this.moveTo(panel, Number(x));
    return panel >= 0;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const [left = 0, , right = 0] = this.probe?.frame ?? [];
    const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0;
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key] ?? 0;
    if (event.key === "Enter") return this.zoom();
    if (event.key === "Escape") return this.hide();
    if (!this.chart.probes[this.panel + down] || across + down === 0) return;
    event.preventDefault();
    this.anchor = event.shiftKey && this.probe?.time_s ? (this.anchor ?? Math.max(left, this.x)) : null;
    this.moveTo(this.panel + down, Math.max(left, this.x) + (across * (right - left)) / KEY_STEPS);
  }

  /**
   * @param {number} panel
   * @param {number} x
   */
  moveTo(panel, x) {
    this.panel = panel;
    if (!this.probe) return;
    const [[left = 0, top = 0, right = 0, bottom = 0], { width, height }] = [this.probe.frame, this.size];
    this.x = Math.min(Math.max(x, left), right);
    const [from, to] = [Math.min(this.x, this.anchor ?? this.x), Math.max(this.x, this.anchor ?? this.x)];
    const share = (/** @type {number} */ part, whole = width) => `${(100 * part) / whole}%`;
    Object.assign(this.cursor.style, {
      left: share(from),
      width: share(to - from),
      top: share(top, height),
      height: share(bottom - top, height),
    });
    const isLeft = this.x < width / 2;
    Object.assign(this.tip.style, {
      top: share(top, height),
      left: isLeft ? share(this.x + 15) : "",
      right: isLeft ? "" : share(width - this.x + 15),
    });
    this.tip.textContent = valuesAt(this.probe, this.x);
    this.cursor.hidden = this.tip.hidden = false;
  }

  zoom() {
    const { anchor, probe, x } = this;
    this.anchor = null;
    if (anchor === null || !probe || Math.abs(x - anchor) < LEAST_DRAG) return;
    this.onZoom(timeAt(probe, Math.min(anchor, x)), timeAt(probe, Math.max(anchor, x)));
  }
}

/** @type {Map<string, Figure>} */
let figures = new Map();

/**
 * @param {Chart[]} charts
 * @param {OnZoom} onZoom
 * @param {(names: string[]) => void} onChoose
 */
export function showCharts(charts, onZoom, onChoose) {
  const [earlier, drawn] = [figures, charts.filter((chart) => chart.svg !== null)];
  figures = new Map(drawn.map((chart) => [chart.name, earlier.get(chart.name) ?? new Figure(chart, onZoom)]));
  drawn.forEach((chart) => figures.get(chart.name)?.show(chart));
  if ([...figures.keys()].join() !== [...earlier.keys()].join()) {
    element("charts").replaceChildren(...[...figures.values()].map((figure) => figure.element));
  }
  const list = element("chart-boxes");
  const boxes = () => [...list.querySelectorAll("input")];
  if (boxes().map((box) => box.value).join() !== charts.map((chart) => chart.name).join()) {
    const labels = charts.map(({ name, title }) => make("label", {}, make("input", { type: "checkbox", value: name }), " ", title));
    list.replaceChildren(...labels);
  }
  boxes().forEach((box) => (box.checked = figures.has(box.value)));
  list.onchange = () => onChoose(boxes().filter((box) => box.checked).map((box) => box.value));
}

/**
 * Redraws the charts over time with the start of a run, and leaves the rest as it is.
 * @param {Chart[]} charts
 */
export function showGlimpse(charts) {
  for (const chart of charts.filter(({ probes }) => probes.some((probe) => probe.time_s))) {
    const figure = figures.get(chart.name);
    figure?.show(chart);
    figure?.element.classList.add("glimpse");
  }
}
