// The last 15 minutes, as the nodes keep them, with events marked.
import { dot, element, note, patch, tag } from "./dom.js";
import { partial } from "./lists.js";
import { clock, count, duration, spaced } from "./words.js";

const HEIGHT = 170;
const LEAST_SECONDS = 60;
const MARK_PIXELS = 8;
const TROUBLE = /down|unreachable|lost|full|stalled|pause|disable|primar|failover|exceeded/;

const colour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();

/** Routine events get a tick, and the others a line. Marks that would crowd the plot give way to trouble, and then to the newer. */
function drawMarks(chart, marks) {
  const { ctx, bbox } = chart;
  const gap = MARK_PIXELS * devicePixelRatio;
  const rank = (mark) => (mark.routine ? 3 : /failover|promotion/.test(mark.kind) ? 0 : TROUBLE.test(mark.kind) ? 1 : 2);
  const lines = [];
  const labels = [];
  ctx.save();
  ctx.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
  Object.assign(ctx, { textAlign: "left", textBaseline: "bottom" });
  for (const mark of [...marks].sort((a, b) => rank(a) - rank(b))) {
    const x = Math.round(chart.valToPos(mark.epoch_ms / 1000, "x", true));
    if (x < bbox.left || x > bbox.left + bbox.width || lines.some((other) => Math.abs(other - x) < (mark.routine ? gap : 2 * gap))) continue;
    lines.push(x);
    ctx.fillStyle = colour(TROUBLE.test(mark.kind) ? "--bad" : "--quiet");
    ctx.fillRect(x, bbox.top, devicePixelRatio, mark.routine ? gap : bbox.height);
    const { width } = ctx.measureText(spaced(mark.kind));
    const left = Math.min(x, ctx.canvas.width - width);
    if (labels.every(([from, to]) => left > to + gap || left + width < from - gap)) {
      labels.push([left, left + width]);
      ctx.fillText(spaced(mark.kind), left, bbox.top - 2);
    }
  }
  ctx.restore();
}

/** Tints the time whose figures lack a node. */
function drawPartial({ ctx, bbox, valToPos }, untilMs) {
  if (untilMs == null) return;
  ctx.save();
  ctx.fillStyle = `${colour("--warn")}22`;
  ctx.fillRect(bbox.left, bbox.top, Math.min(bbox.width, Math.max(0, valToPos(untilMs / 1000, "x", true) - bbox.left)), bbox.height);
  ctx.restore();
}

/** Shades the steps that are not known, so that they cannot be taken for zero. */
function drawGaps({ ctx, bbox, data: [times, demand], valToPos }) {
  ctx.save();
  ctx.fillStyle = colour("--line");
  times.forEach((time, at) => {
    if (demand[at] != null) return;
    const [left, right] = [times[at - 1] ?? time, times[at + 1] ?? time].map((edge) => valToPos(edge, "x", true));
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
  });
  ctx.restore();
}

export class Plot {
  #keys = element("div", "keys");
  #canvas = element("div", { role: "img", "aria-label": "Demand, supply and the oldest wait over time" });
  #notes = element("div", "");
  #marks = [];
  #range = [0, 1];
  #whole = true;
  #partialUntil;
  #chart;

  constructor(box) {
    box.append(this.#keys, this.#canvas, this.#notes);
    const axis = { stroke: () => colour("--quiet"), ticks: { show: false }, grid: { stroke: () => colour("--line"), width: 1 } };
    const line = (variable, more) => ({ stroke: () => colour(variable) + (this.#whole ? "" : "77"), width: 2, points: { show: false }, ...more });
    const fromZero = (least) => ({ range: (chart, low, high) => [0, Math.max(least, (high ?? 0) * 1.15)] });
    this.#chart = new uPlot({
      width: 300, height: HEIGHT, padding: [18, 0, 0, 0], legend: { show: false }, cursor: { y: false, drag: { x: false } },
      scales: { x: { time: false, range: () => this.#range }, y: fromZero(4), wait: fromZero(100) },
      series: [{}, line("--c0", { fill: () => `${colour("--c0")}22` }), line("--c1"), line("--warn", { scale: "wait", width: 1.5, dash: [4, 3] })],
      axes: [
        { ...axis, size: 24, space: 90, grid: { show: false }, incrs: [15, 30, 60, 120, 300, 600], values: (chart, ticks) => ticks.map((tick) => new Date(tick * 1000).toTimeString().slice(0, 8)) },
        { ...axis, size: 44 },
        { ...axis, scale: "wait", side: 1, size: 58, grid: { show: false }, values: (chart, ticks) => ticks.map(duration) },
      ],
      hooks: { drawClear: [drawGaps, (chart) => drawPartial(chart, this.#partialUntil)], draw: [(chart) => drawMarks(chart, this.#marks)], setCursor: [(chart) => this.#showKeys(chart)] },
    }, [[], [], [], []], this.#canvas);
  }

  /** The values and the events under the pointer, or else only the colours. */
  #showKeys(chart) {
    const at = chart.cursor.idx;
    const value = (series, format) => at != null && element("b", "", ` ${format(chart.data[series][at]) ?? "not known"}`);
    const near = at == null ? null : this.#marks.find((mark) => Math.abs(chart.valToPos(mark.epoch_ms / 1000, "x") - chart.cursor.left) < MARK_PIXELS);
    this.#canvas.title = near ? `${clock(near.epoch_ms)} ${spaced(near.kind)}: ${near.detail}` : "";
    patch(this.#keys,
      element("span", "", dot("--c0"), "demand", value(1, count)), element("span", "", dot("--c1"), "supply", value(2, count)),
      element("span", "", dot("--warn"), "oldest wait", value(3, duration)), at != null && element("span", "", clock(chart.data[0][at] * 1000)));
  }

  show({ history, marks, now_ms: now }) {
    const times = history.demand.map((_, at) => (history.from_ms + (at + 0.5) * history.step_ms) / 1000);
    const gaps = history.demand.includes(null);
    this.#marks = marks.rows;
    this.#partialUntil = history.partial_until_ms;
    this.#whole = history.missing.length === 0;
    this.#range = [Math.min(times[0] ?? Infinity, now / 1000 - LEAST_SECONDS), now / 1000];
    this.#chart.setSize({ width: this.#canvas.clientWidth, height: HEIGHT });
    this.#chart.setData([times, history.demand, history.supply, history.wait_ms]);
    this.#showKeys(this.#chart);
    patch(this.#notes, partial(history),
      this.#whole && this.#partialUntil != null && element("p", "partial", tag("partial", "warn"), ` Before ${clock(this.#partialUntil)} the figures are too low: a node has stopped or restarted, and its part went with it.`),
      gaps && note("A shaded gap is not known: a node stood still, or kept only its 100 busiest pools."),
      marks.total > marks.rows.length && note(`${marks.rows.length} of ${count(marks.total)} events are marked. Routine ones are left out first.`));
  }

  destroy() {
    this.#chart.destroy();
  }
}
