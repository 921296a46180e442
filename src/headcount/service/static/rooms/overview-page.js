// The start page: totals, the service's health and a card per room.

import { Sparkline } from "../charts/bar-chart.js";
import { Notice } from "../components/messages.js";
import { PageHeader } from "../components/page-header.js";
import { Statistics } from "../components/statistics.js";
import { fetchJson, getRoomPath } from "../lib/api.js";
import { formatNumber, pluralize } from "../lib/format.js";
import { usePolling } from "../lib/hooks.js";
import { html } from "../lib/preact.js";
import { OCCUPANCY_CHART } from "./history-charts.js";
import { ReportButton } from "./report-button.js";
import { RoomStatus } from "./room-status.js";

const HEALTH_INTERVAL_SECONDS = 5;
const MAX_EXPANDED_LINE_COUNT = 3;
const SPARKLINE_INTERVAL_SECONDS = 120;

function DailySparkline({ room }) {
  const loadUsage = (options) => fetchJson(`${getRoomPath(room)}/usage?days=1`, options);
  const { data: usage } = usePolling(loadUsage, SPARKLINE_INTERVAL_SECONDS, [room.name]);
  return html`
    <div>
      <${Sparkline} ...${OCCUPANCY_CHART} title="The last day" items=${usage?.series ?? []} />
      <p class="row space-between sparkline-caption"><span>Last 24 hours</span><span>Peak ${formatNumber(usage?.total.peak)}</span></p>
    </div>`;
}

function RoomCard({ room }) {
  const renderZone = ([name, count]) => html`
    <span class="badge ${room.zone_details[name].full ? "state-full" : ""}">
      ${name}: ${count ?? "?"}${room.zone_details[name].full && ", full"}
    </span>`;
  const renderLine = ([name, line]) => html`
    <p class="muted">${name} today: ${formatNumber(line.in_today)} in, ${formatNumber(line.out_today)} out</p>`;
  return html`
    <a class="card room-card" href="#/room/${room.number}">
      <div class="room-card-body">
        <${RoomStatus} room=${room} heading=${room.name} />
        ${Object.entries(room.lines).map(renderLine)}
        <div class="row">${Object.entries(room.zones).map(renderZone)}</div>
      </div>
      ${room.history ? html`<${DailySparkline} room=${room} />` : html`<p class="sparkline-caption">History is off</p>`}
    </a>`;
}

function SiteSummary({ rooms }) {
  const countRooms = (predicate) => rooms.filter(predicate).length;
  const unknownCount = countRooms((room) => room.occupancy === null);
  const formatKnown = (value) => (unknownCount < rooms.length ? formatNumber(value) : "?");
  const items = [
    {
      label: "People now",
      value: formatKnown(rooms.reduce((sum, room) => sum + (room.occupancy ?? 0), 0)),
      detail: unknownCount > 0 ? `without ${unknownCount} unknown ${pluralize(unknownCount, "room")}` : "sum of all rooms",
    },
    { label: "Rooms occupied", value: `${formatKnown(countRooms((room) => room.occupancy > 0))} of ${rooms.length}` },
    rooms.some((room) => room.capacity) && { label: "Rooms full", value: formatKnown(countRooms((room) => room.full)) },
    { label: "Rooms reporting", value: `${rooms.length - unknownCount} of ${rooms.length}` },
  ];
  return html`<section class="card"><${Statistics} items=${items} /></section>`;
}

function HealthNotices() {
  const { data: health, error } = usePolling((options) => fetchJson("healthz", options), HEALTH_INTERVAL_SECONDS, []);
  if (!health || error) return null;
  const renderList = (title, lines, severity) =>
    lines.length > 0 &&
    html`
      <${Notice} severity=${severity}>
        <details open=${lines.length <= MAX_EXPANDED_LINE_COUNT}>
          <summary>${title} (${lines.length})</summary>
          <ul>${lines.map((line) => html`<li>${line}</li>`)}</ul>
        </details>
      <//>`;
  return html`${renderList("Needs attention", health.problems, "warning")}${renderList("Advice", health.advice, "info")}`;
}

function WelcomePage() {
  return html`
    <div class="welcome">
      <section class="card">
        <h1>Count people in a room</h1>
        <p class="muted">Connect a camera to see occupancy, visitors and waiting times. No image is stored.</p>
        <a class="button primary" href="#/setup/new">Add a room</a>
      </section>
      <section class="card">
        <h1>Count a crowd in a photo</h1>
        <p class="muted">Get a dot on every head, and a total with its range.</p>
        <a class="button" href="#/photo">Open a photo</a>
      </section>
    </div>`;
}

export function OverviewPage({ rooms }) {
  if (rooms.length === 0) return html`<${WelcomePage} />`;
  return html`
    <${PageHeader} title="Rooms"><${ReportButton} /><//>
    <${HealthNotices} />
    ${rooms.length > 1 && html`<${SiteSummary} rooms=${rooms} />`}
    <div class="card-grid">${rooms.map((room) => html`<${RoomCard} key=${room.number} room=${room} />`)}</div>`;
}
