// Spot checks: a person's count against the service's, and the error over all of them.

import { formatDateTime } from "../charts/time-axis.js";
import { Button } from "../components/controls.js";
import { confirmAction, Dialog } from "../components/dialog.js";
import { Notice } from "../components/messages.js";
import { Statistics } from "../components/statistics.js";
import { fetchJson, getRoomPath } from "../lib/api.js";
import { formatNumber, formatPercent, formatSignedNumber, pluralize } from "../lib/format.js";
import { usePolling } from "../lib/hooks.js";
import { html, useState } from "../lib/preact.js";
import { CountForm } from "./count-form.js";

const POLL_INTERVAL_SECONDS = 30;

function describeBias(bias) {
  if (Math.abs(bias) < 0.05) return "none";
  return bias > 0 ? "too many" : "too few";
}

function AccuracySummary({ summary, checks }) {
  const meanCount = checks.reduce((sum, check) => sum + check.count, 0) / checks.length;
  const items = [
    { label: "Mean error", value: formatNumber(summary.mae, 1), detail: meanCount > 0 ? `${formatPercent(summary.mae / meanCount)} of count` : "people" },
    { label: "Bias", value: formatSignedNumber(summary.bias, 1), detail: describeBias(summary.bias) },
    { label: "Within one", value: formatPercent(summary.within_one), detail: `of ${formatNumber(summary.checks)} ${pluralize(summary.checks, "check")}` },
  ];
  return html`<${Statistics} items=${items} />`;
}

function SpotCheckDialog({ checks, onDelete, onClose }) {
  const renderRow = (check) => html`
    <tr key=${check.id}>
      <th scope="row">${formatDateTime(check.time)}</th>
      <td>${formatNumber(check.count)}</td>
      <td>${formatNumber(check.occupancy)}</td>
      <td><${Button} variant="quiet" label="Delete this check" onClick=${() => onDelete(check)}>✕<//></td>
    </tr>`;
  return html`
    <${Dialog} title="Spot checks" onClose=${onClose}>
      <div class="spot-check-list" tabindex="0">
        <table>
          <thead><tr><th>Time</th><th>You</th><th>Service</th><td /></tr></thead>
          <tbody>${checks.map(renderRow)}</tbody>
        </table>
      </div>
      <div class="row"><${Button} onClick=${onClose}>Close<//></div>
    <//>`;
}

export function SpotCheckCard({ room }) {
  const path = `${getRoomPath(room)}/spot-checks`;
  const { data, reload } = usePolling((options) => fetchJson(path, options), POLL_INTERVAL_SECONDS, [path]);
  const [latestCheck, setLatestCheck] = useState(null);
  const [isListOpen, setIsListOpen] = useState(false);

  async function recordCheck(count) {
    setLatestCheck(null);
    setLatestCheck(await fetchJson(path, { method: "POST", json: { count } }));
    reload();
  }

  async function deleteCheck(check) {
    setIsListOpen(false); // an open dialog would cover the error banner
    const message = `Your count of ${check.count} at ${formatDateTime(check.time)} will no longer be part of the accuracy.`;
    if (!(await confirmAction({ title: "Delete this check?", message, confirmLabel: "Delete" }))) return;
    await fetchJson(`${path}/${check.id}`, { method: "DELETE" });
    setLatestCheck(null);
    reload();
  }

  const introduction = html`<p class="muted">Count the people yourself now and then. Each check is compared with the service's count, and stores no image.</p>`;
  const listButton = data?.summary && html`<${Button} onClick=${() => setIsListOpen(true)}>All checks<//>`;
  return html`
    <section class="card">
      <h2>Accuracy</h2>
      ${data?.summary ? html`<${AccuracySummary} ...${data} />` : introduction}
      <${CountForm} label="I count now" submitLabel="Record" onSubmit=${recordCheck} actions=${listButton} />
      <${Notice} severity="info">${latestCheck && `Recorded: you counted ${latestCheck.count}, the service ${latestCheck.occupancy}.`}<//>
      ${isListOpen && html`<${SpotCheckDialog} checks=${data.checks} onDelete=${deleteCheck} onClose=${() => setIsListOpen(false)} />`}
    </section>`;
}
