// The current values of a room's lines and zones.

import { formatDuration, formatNumber } from "../lib/format.js";
import { html } from "../lib/preact.js";

export function LineTable({ room }) {
  const lines = Object.entries(room.lines);
  if (lines.length === 0) return null;
  const renderRow = ([name, line]) => html`
    <tr key=${name}>
      <th scope="row">${name} ${!line.counting && html`<span class="badge state-unknown">Not counting</span>`}</th>
      <td>${formatNumber(line.in_today)}</td>
      <td>${formatNumber(line.out_today)}</td>
    </tr>`;
  return html`
    <table aria-label="Crossings today">
      <thead><tr><th>Line</th><th>In today</th><th>Out today</th></tr></thead>
      <tbody>${lines.map(renderRow)}</tbody>
    </table>`;
}

export function ZoneTable({ room }) {
  const zones = Object.entries(room.zones);
  if (zones.length === 0) return null;
  function renderRow([name, count]) {
    const details = room.zone_details[name];
    const signLink = html`
      <a href="#/sign/${room.number}/${encodeURIComponent(name)}" title="Show as a full-screen sign">
        ${count ?? "?"} of ${formatNumber(details.capacity)}
      </a>`;
    return html`
      <tr key=${name}>
        <th scope="row">${name} ${details.full && html`<span class="badge state-full">Full</span>`}</th>
        <td>
          ${details.capacity ? signLink : (count ?? "?")}
          ${count !== null && details.area_m2 && html`<p class="muted">${formatNumber(count / details.area_m2, 2)}/m²</p>`}
        </td>
        <td>${formatDuration(count ? details.longest_stay_s : null)}</td>
        <td>${formatDuration(details.median_stay_s)}</td>
        <td class="wide-only">${formatDuration(details.p90_stay_s)}</td>
      </tr>`;
  }
  return html`
    <section class="card">
      <table class="zone-table" aria-label="Zones">
        <thead>
          <tr>
            <th>Zone</th><th>People</th><th>Longest wait now</th><th>Median wait today</th>
            <th class="wide-only">90th percentile today</th>
          </tr>
        </thead>
        <tbody>${zones.map(renderRow)}</tbody>
      </table>
    </section>`;
}
