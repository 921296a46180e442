// The mean occupancy of each hour of the week, as a grid with a color scale.

import { clamp } from "../components/viewport.js";
import { formatNumber } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { ChartFrame, LegendEntry } from "./chart-frame.js";
import { formatHour, WEEKDAY_NAMES } from "./time-axis.js";

const HOURS_PER_DAY = 24;
const LABELED_HOURS = [0, 6, 12, 18];
const LEFT_MARGIN = 38;
const CELL_HEIGHT = 24;
const CELL_GAP = 2;
const MIN_OPACITY = 0.08; // the same as at the start of `.color-scale`

function createGridLayout(items, maxMean, width) {
  const cellWidth = (width - LEFT_MARGIN) / HOURS_PER_DAY;
  const gridHeight = WEEKDAY_NAMES.length * CELL_HEIGHT;
  const getBounds = (index) => ({
    x: LEFT_MARGIN + (index % HOURS_PER_DAY) * cellWidth,
    y: Math.floor(index / HOURS_PER_DAY) * CELL_HEIGHT,
    width: Math.max(1, cellWidth - CELL_GAP),
    height: CELL_HEIGHT - CELL_GAP,
  });
  const renderCell = ({ mean }, index) =>
    mean === null
      ? html`<rect class="fill-unknown" rx="2" ...${getBounds(index)} />`
      : html`<rect class="fill-accent" rx="2" ...${getBounds(index)} fill-opacity=${MIN_OPACITY + ((1 - MIN_OPACITY) * mean) / maxMean} />`;
  const content = html`
    ${WEEKDAY_NAMES.map((name, day) => html`<text x="0" y=${(day + 0.5) * CELL_HEIGHT + 3}>${name}</text>`)}
    ${LABELED_HOURS.map((hour) => html`<text x=${LEFT_MARGIN + hour * cellWidth} y=${gridHeight + 16}>${formatHour(hour)}</text>`)}
    ${items.map(renderCell)}`;
  const findIndex = (x, y) =>
    HOURS_PER_DAY * clamp(Math.floor(y / CELL_HEIGHT), 0, WEEKDAY_NAMES.length - 1) +
    clamp(Math.floor((x - LEFT_MARGIN) / cellWidth), 0, HOURS_PER_DAY - 1);
  return { height: gridHeight + 24, content, findIndex, getBounds };
}

/** `items` are the 168 hours from Monday midnight. */
export function WeekGrid({ title, items, describeItem }) {
  const means = items.map(({ mean }) => mean ?? 0);
  const maxMean = Math.max(0.1, ...means);
  const legend = html`
    <span>Mean 0<i class="color-scale" />${formatNumber(maxMean, 1)}</span>
    ${items.some(({ mean }) => mean === null) && html`<${LegendEntry} color="unknown">Unknown<//>`}`;
  function describeIndex(index) {
    const label = `${WEEKDAY_NAMES[Math.floor(index / HOURS_PER_DAY)]} ${formatHour(index % HOURS_PER_DAY)}`;
    return `${label}: ${items[index].mean === null ? "unknown" : describeItem(items[index])}`;
  }
  return html`
    <${ChartFrame} title=${title} legend=${legend} values=${means} rowLength=${HOURS_PER_DAY}
      describeItem=${describeIndex} createLayout=${(width) => createGridLayout(items, maxMean, width)} />`;
}
