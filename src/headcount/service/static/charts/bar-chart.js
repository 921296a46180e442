// Bar charts. An unknown step is shaded over its whole height, and never drawn as zero.

import { formatNumber } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { ChartFrame, LegendEntry } from "./chart-frame.js";

const PLOT_TOP = 8;
const PLOT_HEIGHT = 160;
const X_AXIS_HEIGHT = 24;
const CHARACTER_WIDTH = 7;
const MIN_SEPARATED_STEP_WIDTH = 5;
const SPARKLINE_SIZE = { width: 240, height: 40 };

/** Returns the smallest of 1, 2, 5, 10, 20, ... that divides `range` into at most four intervals. */
function selectGridInterval(range) {
  const magnitude = 10 ** Math.max(0, Math.floor(Math.log10(range / 4)));
  return [1, 2, 5, 10].map((factor) => factor * magnitude).find((interval) => range / interval <= 4);
}

/** Returns one path with a bar per item, from the first to the second y of `getSpan(item)`. */
function createBarPath(items, getSpan, { left, stepWidth, gapFraction }) {
  const bars = items.map((item, index) => {
    const span = getSpan(item);
    const [x, width] = [left + (index + gapFraction / 2) * stepWidth, (1 - gapFraction) * stepWidth];
    return span ? `M${x},${span[0]}h${width}V${span[1]}h${-width}z` : "";
  });
  return bars.join("");
}

/** A known value is at least one pixel high, so that zero differs from no data. */
function renderBars({ items, series, isUnknown }, grid, getY, [top, bottom]) {
  const unknownPath = createBarPath(items, (item) => isUnknown(item) && [top, bottom], { ...grid, gapFraction: 0 });
  const renderSeries = ({ color, getValue, direction = 1 }) => {
    const getEndY = (value) => getY(0) - direction * Math.max(1, getY(0) - getY(value));
    const getSpan = (item) => getValue(item) != null && [getY(0), getEndY(getValue(item))];
    return html`<path class="fill-${color}" d=${createBarPath(items, getSpan, grid)} />`;
  };
  return [html`<path class="fill-unknown" d=${unknownPath} />`, series.map(renderSeries)];
}

function findMaxValue(items, series, direction) {
  const selectedSeries = series.filter((entry) => (entry.direction ?? 1) === direction);
  return Math.max(0, ...selectedSeries.flatMap(({ getValue }) => items.map((item) => getValue(item) ?? 0)));
}

function createBarLayout(props, width) {
  const { items, series, axis, capacity, unit } = props;
  const maxValue = Math.max(1, capacity ?? 0, findMaxValue(items, series, 1));
  const maxDownwardValue = findMaxValue(items, series, -1);
  const interval = selectGridInterval(maxValue + maxDownwardValue);
  const [upperCount, lowerCount] = [maxValue, maxDownwardValue].map((value) => Math.ceil(value / interval));
  const getY = (value) => PLOT_TOP + (PLOT_HEIGHT * (upperCount - value / interval)) / (upperCount + lowerCount);
  const gridValues = Array.from({ length: upperCount + lowerCount + 1 }, (_, index) => (index - lowerCount) * interval);
  const formatGridValue = (value) => `${formatNumber(Math.abs(value))}${unit ? ` ${unit}` : ""}`;
  const left = 8 + CHARACTER_WIDTH * Math.max(...gridValues.map((value) => formatGridValue(value).length));
  const stepWidth = (width - left) / items.length;
  const grid = { left, stepWidth, gapFraction: stepWidth >= MIN_SEPARATED_STEP_WIDTH ? 0.2 : 0 };
  const bottom = PLOT_TOP + PLOT_HEIGHT;

  const renderGridLine = (value) => html`
    <line x1=${left} x2=${width} y1=${getY(value)} y2=${getY(value)} />
    <text x=${left - 6} y=${getY(value) + 4} text-anchor="end">${formatGridValue(value)}</text>`;
  const renderTick = ({ index, label }) => {
    const x = left + (index + (axis.isCategorical ? 0.5 : 0)) * stepWidth;
    const halfLabelWidth = (CHARACTER_WIDTH * label.length) / 2;
    return x + halfLabelWidth <= width + 8 && x >= halfLabelWidth - 8 && html`
      <line x1=${x} x2=${x} y1=${bottom} y2=${bottom + 4} />
      <text x=${x} y=${bottom + 18} text-anchor="middle">${label}</text>`;
  };
  const ticks = axis.getTicks(axis.minTickSpacing / stepWidth);
  const content = html`
    <g>${gridValues.map(renderGridLine)}</g>
    <g shape-rendering="crispEdges">${renderBars(props, grid, getY, [PLOT_TOP, bottom])}</g>
    <g>${ticks.map(renderTick)}</g>
    ${capacity && html`<line class="capacity-line" x1=${left} x2=${width} y1=${getY(capacity)} y2=${getY(capacity)} />`}`;
  return {
    content,
    height: bottom + X_AXIS_HEIGHT,
    findIndex: (x) => Math.floor((x - left) / stepWidth),
    getBounds: (index) => ({ x: left + index * stepWidth, y: PLOT_TOP, width: stepWidth, height: PLOT_HEIGHT }),
  };
}

/**
 * Draws `series`, each `{label, color, getValue(item), direction}`, from back to front. A
 * `direction` of -1 draws downward. `axis` is from time-axis.js; `capacity` and `unit` are optional.
 */
export function BarChart(props) {
  const { title, items, series, axis, capacity, isUnknown, describeItem } = props;
  const legend = html`
    ${series.map(({ label, color }) => html`<${LegendEntry} color=${color}>${label}<//>`)}
    ${capacity && html`<${LegendEntry} color="capacity">Capacity<//>`}
    ${items.some(isUnknown) && html`<${LegendEntry} color="unknown">Unknown<//>`}`;
  const values = items.map((item) => Math.max(...series.map(({ getValue }) => getValue(item) ?? 0)));
  const describeIndex = (index) => `${axis.getLabel(index)}: ${isUnknown(items[index]) ? "unknown" : describeItem(items[index])}`;
  return html`
    <${ChartFrame} title=${title} legend=${legend} values=${values} describeItem=${describeIndex}
      createLayout=${(width) => createBarLayout(props, width)} />`;
}

/** A `BarChart` without axes or interaction. */
export function Sparkline(props) {
  const { width, height } = SPARKLINE_SIZE;
  const maxValue = Math.max(1, findMaxValue(props.items, props.series, 1));
  const grid = { left: 0, stepWidth: width / Math.max(1, props.items.length), gapFraction: 0 };
  return html`
    <svg class="sparkline" viewBox="0 0 ${width} ${height}" height=${height} preserveAspectRatio="none"
      shape-rendering="crispEdges" role="img" aria-label=${props.title}>
      ${renderBars(props, grid, (value) => height * (1 - value / maxValue), [0, height])}
    </svg>`;
}
