// A room's current count and state, for its card and its page.

import { formatSentence } from "../lib/api.js";
import { formatNumber, pluralize } from "../lib/format.js";
import { html } from "../lib/preact.js";

function getStateLabel(count, isFull) {
  if (count === null) return "Unknown";
  if (isFull) return "Full";
  return count > 0 ? "Occupied" : "Empty";
}

function CapacityBar({ count, capacity }) {
  return html`<div class="capacity-bar" aria-hidden="true"><div style=${{ width: `${Math.min(100, (100 * count) / capacity)}%` }} /></div>`;
}

export function RoomStatus({ room, heading }) {
  const { occupancy, capacity, outdoor_air_l_s: airflow } = room;
  const unit = capacity ? `of ${formatNumber(capacity)}` : occupancy !== null && pluralize(occupancy, "person", "people");
  const stateLabel = getStateLabel(occupancy, room.full);
  const stateClass = `state-${stateLabel.toLowerCase()}`;
  return html`
    <div class="room-status ${stateClass}">
      <h2>${heading}</h2>
      <div class="row space-between">
        <p><span class="count">${occupancy === null ? "?" : formatNumber(occupancy)}</span> ${unit}</p>
        <span class="badge ${stateClass}">${stateLabel}</span>
      </div>
      ${capacity && html`<${CapacityBar} count=${occupancy ?? 0} capacity=${capacity} />`}
      ${[room.problem, room.warning].map((text) => text && html`<p class="room-problem">${formatSentence(text)}</p>`)}
      ${airflow !== null && html`<p class="muted">Outdoor air ${formatNumber(airflow)} of ${formatNumber(room.design_air_l_s)} L/s</p>`}
    </div>`;
}
