// Occupancy from door crossings: the balance since the last reset, and a way to correct it.

import { Button } from "../components/controls.js";
import { confirmAction } from "../components/dialog.js";
import { Notice } from "../components/messages.js";
import { Statistics } from "../components/statistics.js";
import { fetchJson, getRoomPath } from "../lib/api.js";
import { formatNumber, formatSignedNumber } from "../lib/format.js";
import { refreshRooms } from "../lib/live-rooms.js";
import { html } from "../lib/preact.js";
import { CountForm } from "./count-form.js";

export function DoorCard({ room }) {
  const { doors } = room;
  async function setOccupancy(count) {
    await fetchJson(`${getRoomPath(room)}/occupancy`, { method: "PUT", json: { count } });
    await refreshRooms();
  }
  async function resetOccupancy() {
    const message = `The occupancy of ${room.name} becomes 0. Do this only when it is empty.`;
    if (await confirmAction({ title: "Reset the occupancy?", message, confirmLabel: "Reset" })) await setOccupancy(0);
  }
  const items = [
    { label: "In", value: formatNumber(doors.in) },
    { label: "Out", value: formatNumber(doors.out) },
    { label: "Last error", value: formatSignedNumber(doors.error) },
  ];
  return html`
    <section class="card">
      <h2>Counted at the doors</h2>
      <${Notice}>${doors.needs_count && "Enter how many people are inside, or wait for the daily reset."}<//>
      <${Statistics} items=${items} />
      <p class="muted">
        Since the last reset; it resets daily at ${doors.reset_at}. The error is in minus out at that reset.
        ${doors.unmatched_exits > 0 && ` Exits while the count was 0: ${formatNumber(doors.unmatched_exits)}.`}
      </p>
      <${CountForm} label="People inside" submitLabel="Set" onSubmit=${setOccupancy}
        actions=${html`<${Button} onClick=${resetOccupancy}>Reset to 0<//>`} />
    </section>`;
}
