// The charts of a room's history: `usage` is the response of /usage, and `totals` that of /totals.

import { BarChart } from "../charts/bar-chart.js";
import { createTimeAxis, HOUR_AXIS, WEEKDAY_AXIS } from "../charts/time-axis.js";
import { WeekGrid } from "../charts/week-grid.js";
import { Statistics } from "../components/statistics.js";
import { formatDuration, formatNumber, formatPercent, formatSignedNumber, pluralize } from "../lib/format.js";
import { html } from "../lib/preact.js";

const MIN_WEEKLY_CHART_DAYS = 7;
const MAX_SECONDS_AXIS_VALUE = 180; // longer waiting times are plotted in minutes

export const OCCUPANCY_CHART = {
  series: [
    { label: "Peak", color: "accent-subtle", getValue: (item) => item.peak },
    { label: "Mean", color: "accent", getValue: (item) => item.mean },
  ],
  isUnknown: (item) => item.mean === null,
  describeItem: ({ mean, peak, occupied_share: occupiedFraction }) =>
    `mean ${formatNumber(mean, 1)}, peak ${formatNumber(peak)}${occupiedFraction == null ? "" : `, occupied ${formatPercent(occupiedFraction)}`}`,
};

const CROSSING_CHART = {
  series: [
    { label: "In", color: "accent", getValue: (item) => item.in },
    { label: "Out", color: "secondary", getValue: (item) => item.out, direction: -1 },
  ],
  isUnknown: (item) => item.in === null,
  describeItem: (item) => `${formatNumber(item.in)} in, ${formatNumber(item.out)} out`,
};

function createWaitingTimeChart(items) {
  const isInMinutes = items.some((item) => item.p90_stay_s > MAX_SECONDS_AXIS_VALUE);
  const convertSeconds = (seconds) => (seconds !== null && isInMinutes ? seconds / 60 : seconds);
  const describeStays = ({ stays, median_stay_s: median, p90_stay_s: p90 }) =>
    `median ${formatDuration(median)}, 90th percentile ${formatDuration(p90)}, ${formatNumber(stays)} ${pluralize(stays, "stay")}`;
  return {
    unit: isInMinutes ? "min" : "s",
    series: [
      { label: "90th percentile", color: "secondary-subtle", getValue: (item) => convertSeconds(item.p90_stay_s) },
      { label: "Median", color: "secondary", getValue: (item) => convertSeconds(item.median_stay_s) },
    ],
    isUnknown: (item) => item.mean === null && !item.stays,
    describeItem: (item) => (item.stays ? describeStays(item) : "no finished stay"),
  };
}

function formatKnownFraction(total, { since, until }) {
  const fraction = Math.min(1, total.known_seconds / (until - since));
  return fraction > 0 && fraction < 0.01 ? "<1%" : formatPercent(fraction);
}

function summarizeDoorErrors(doorErrors) {
  const meanError = doorErrors.reduce((sum, { imbalance }) => sum + Math.abs(imbalance), 0) / doorErrors.length;
  return { label: "Mean door error", value: formatNumber(meanError, 1), detail: `over ${doorErrors.length} ${pluralize(doorErrors.length, "day")}` };
}

function ChartGroup({ title, statistics, children }) {
  return html`
    <section class="stack" aria-label=${title}>
      <div class="card"><h3 class="chart-group-title">${title}</h3><${Statistics} items=${statistics} /></div>
      ${children}
    </section>`;
}

function OccupancyCharts({ usage, totals, capacity, days }) {
  const { total, since, step } = usage;
  const axis = createTimeAxis(usage.series.map((_, index) => since + index * step), step, usage.timezone);
  const statistics = [
    { label: "Peak", value: formatNumber(total.peak), detail: capacity && total.peak !== null && `${formatPercent(total.peak / capacity)} of capacity` },
    { label: "Mean", value: formatNumber(total.mean, 1) },
    { label: "Occupied", value: formatPercent(total.occupied_share), detail: "of the known time" },
    capacity && { label: "Full for", value: formatDuration(total.mean === null ? null : totals.full_seconds) },
    usage.air_saved_m3 !== null && {
      label: "Outdoor air saved",
      value: `${formatNumber(usage.air_saved_m3)} m³`,
      detail: `${formatPercent(usage.air_saved_share)} of design airflow`,
    },
    totals.door_errors.length > 0 && summarizeDoorErrors(totals.door_errors),
    { label: "Known", value: formatKnownFraction(total, usage), detail: "of the period" },
  ];
  const weeklyCharts = html`
    <${WeekGrid} title="People by hour of the week" items=${usage.week} describeItem=${OCCUPANCY_CHART.describeItem} />
    <div class="chart-grid">
      <${BarChart} ...${OCCUPANCY_CHART} title="People by hour" items=${usage.hours} axis=${HOUR_AXIS} />
      <${BarChart} ...${OCCUPANCY_CHART} title="People by weekday" items=${usage.weekdays} axis=${WEEKDAY_AXIS} />
    </div>`;
  return html`
    <${ChartGroup} title="Occupancy" statistics=${statistics}>
      <${BarChart} ...${OCCUPANCY_CHART} title="People over time" items=${usage.series} axis=${axis} capacity=${capacity} />
      ${days >= MIN_WEEKLY_CHART_DAYS && weeklyCharts}
    <//>`;
}

function LineCharts({ name, line, totals, axis, days }) {
  const statistics = [
    { label: "In", value: formatNumber(line.total.in) },
    { label: "Out", value: formatNumber(line.total.out) },
    { label: "In minus out", value: formatSignedNumber(line.total.in === null ? null : line.total.in - line.total.out) },
    { label: "Known", value: formatKnownFraction(line.total, totals), detail: "of the period" },
  ];
  const hourlyChart = html`<${BarChart} ...${CROSSING_CHART} title="Crossings by hour" items=${line.hours} axis=${HOUR_AXIS} />`;
  return html`
    <${ChartGroup} title="Line: ${name}" statistics=${statistics}>
      <div class="chart-grid">
        <${BarChart} ...${CROSSING_CHART} title="Crossings over time" items=${line.series} axis=${axis} />
        ${days >= MIN_WEEKLY_CHART_DAYS && hourlyChart}
      </div>
    <//>`;
}

function ZoneCharts({ name, zone: { total, series, capacity }, axis }) {
  const statistics = [
    { label: "Peak", value: formatNumber(total.peak) },
    { label: "Finished stays", value: formatNumber(total.stays) },
    { label: "Median wait", value: formatDuration(total.median_stay_s) },
    { label: "90th percentile", value: formatDuration(total.p90_stay_s) },
    capacity && { label: "Full for", value: formatDuration(total.mean === null ? null : total.full_seconds) },
  ];
  return html`
    <${ChartGroup} title="Zone: ${name}" statistics=${statistics}>
      <div class="chart-grid">
        <${BarChart} ...${OCCUPANCY_CHART} title="People in the zone" items=${series} axis=${axis} capacity=${capacity} />
        <${BarChart} ...${createWaitingTimeChart(series)} title="Waiting time" items=${series} axis=${axis} />
      </div>
    <//>`;
}

export function HistoryCharts({ usage, totals, days, capacity }) {
  const axis = createTimeAxis(totals.starts, totals.step, totals.timezone);
  const renderLine = ([name, line]) => html`<${LineCharts} key=${name} name=${name} line=${line} totals=${totals} axis=${axis} days=${days} />`;
  const renderZone = ([name, zone]) => html`<${ZoneCharts} key=${name} name=${name} zone=${zone} axis=${axis} />`;
  return html`
    <${OccupancyCharts} usage=${usage} totals=${totals} capacity=${capacity} days=${days} />
    ${Object.entries(totals.lines).map(renderLine)}
    ${Object.entries(totals.zones).map(renderZone)}`;
}
