// One room: its current state, its accuracy and its history.

import { PageHeader } from "../components/page-header.js";
import { html, useState } from "../lib/preact.js";
import { DoorCard } from "./door-card.js";
import { HistorySection } from "./history-section.js";
import { LineTable, ZoneTable } from "./live-tables.js";
import { RoomStatus } from "./room-status.js";
import { SpotCheckCard } from "./spot-check-card.js";

export function RoomPage({ room }) {
  const [purgeCount, setPurgeCount] = useState(0); // a new key reloads the spot checks
  const renderEditorLink = (camera, index) => html`
    <a class="button" href="#/room/${room.number}/${index + 1}">
      ${room.cameras.length > 1 ? `Zones and lines of camera ${camera.name}` : "Draw zones and lines"}
    </a>`;
  return html`
    <${PageHeader} title=${room.name} parent=${{ href: "#/", label: "All rooms" }}>
      ${room.cameras.map(renderEditorLink)}
      <a class="button" href="#/sign/${room.number}">Door sign</a>
      <a class="button" href="#/setup/rooms/${encodeURIComponent(room.name)}">Edit room</a>
    <//>
    <div class="panel-grid">
      <section class="card">
        <${RoomStatus} room=${room} heading="Now" />
        <${LineTable} room=${room} />
      </section>
      ${room.doors && html`<${DoorCard} room=${room} />`}
      <${SpotCheckCard} key=${purgeCount} room=${room} />
    </div>
    <${ZoneTable} room=${room} />
    <${HistorySection} room=${room} onDelete=${() => setPurgeCount(purgeCount + 1)} />`;
}
