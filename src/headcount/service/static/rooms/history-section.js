// A room's history: the period, its charts, and the export and deletion of the stored rows.

import { Button, SegmentedControl } from "../components/controls.js";
import { confirmAction } from "../components/dialog.js";
import { Notice } from "../components/messages.js";
import { fetchBlob, fetchJson, getRoomPath } from "../lib/api.js";
import { downloadBlob } from "../lib/download.js";
import { usePolling } from "../lib/hooks.js";
import { html, useMemo } from "../lib/preact.js";
import { createStore, useStore } from "../lib/store.js";
import { HistoryCharts } from "./history-charts.js";

const POLL_INTERVAL_SECONDS = 15;
const DAYS_BY_PERIOD = { Hour: 1 / 24, Day: 1, Week: 7, Month: 30, Year: 365 };
const PERIOD_OPTIONS = Object.entries(DAYS_BY_PERIOD).map(([label, value]) => ({ label, value }));
const HISTORY_OFF_MESSAGE = "History is off for this room (history = false in its settings), so nothing new is recorded.";

const daysStore = createStore(DAYS_BY_PERIOD.Day); // shared by all rooms, for comparing them

async function loadHistory(roomPath, days, options) {
  const [usage, totals] = await Promise.all(["usage", "totals"].map((name) => fetchJson(`${roomPath}/${name}?days=${days}`, options)));
  return { usage, totals, days };
}

export function HistorySection({ room, onDelete }) {
  const [roomPath, days] = [getRoomPath(room), useStore(daysStore)];
  const { data, error, isStale, reload } = usePolling((options) => loadHistory(roomPath, days, options), POLL_INTERVAL_SECONDS, [roomPath, days]);
  const isEmptyAndOff = !room.history && !data?.usage.total.known_seconds;
  // Reusing the element skips rendering the charts at every change of the live count.
  const charts = useMemo(() => data && html`<${HistoryCharts} ...${data} capacity=${room.capacity} />`, [data, room.capacity]);

  const renderCsvButton = (name, label) => {
    const downloadCsv = async () => downloadBlob(await fetchBlob(`${roomPath}/${name}.csv`), `${room.name} ${name}.csv`);
    return html`<${Button} onClick=${downloadCsv}>${label}<//>`;
  };

  async function deleteHistory() {
    const message = `All recorded occupancy, crossings, waiting times and spot checks of ${room.name} will be deleted. This cannot be undone.`;
    if (!(await confirmAction({ title: "Delete all history?", message, confirmLabel: "Delete" }))) return;
    await fetchJson(`${roomPath}/history`, { method: "DELETE" });
    reload();
    onDelete();
  }

  return html`
    <div class="row space-between section-header">
      <div><h2>History</h2><p class="muted chart-hint">Point at a chart or tap it for its values.</p></div>
      <${SegmentedControl} label="Period" options=${PERIOD_OPTIONS} value=${days} onChange=${daysStore.set} />
    </div>
    <${Notice} severity="info">${!room.history && HISTORY_OFF_MESSAGE}<//>
    <${Notice} severity="error">${error && `The history could not be loaded. ${error.message}`}<//>
    <div class="stack history-charts" aria-busy=${isStale}>${!isEmptyAndOff && charts}</div>
    <div class="row">
      ${renderCsvButton("history", "Occupancy CSV")}
      ${Object.keys(data?.totals.lines ?? {}).length > 0 && renderCsvButton("lines", "Crossings CSV")}
      ${Object.keys(data?.totals.zones ?? {}).length > 0 && renderCsvButton("zones", "Zones CSV")}
      <${Button} variant="danger" onClick=${deleteHistory}>Delete history<//>
    </div>`;
}
