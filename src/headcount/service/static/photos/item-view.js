// One photo or mosaic: its count, editor, density and downloads.

import { Button } from "../components/controls.js";
import { confirmAction } from "../components/dialog.js";
import { Notice } from "../components/messages.js";
import { formatNumber, pluralize } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { countCorrections } from "./corrections.js";
import { DensityCard, useDensity } from "./density-card.js";
import { DownloadsCard } from "./downloads-card.js";
import { Editor } from "./editor.js";
import { getCorrectedCount, hasCorrections, hasEdits, isMosaic, removeItem } from "./workspace.js";

async function confirmAndRemoveItem(item) {
  const confirmation = { title: `Remove ${item.name}?`, message: "Its corrections and measurements will be lost.", confirmLabel: "Remove" };
  if (!hasEdits(item) || (await confirmAction(confirmation))) removeItem(item);
}

function CountCard({ item }) {
  const { count: modelCount, count_range: countRange, warning, mosaic } = item.result;
  const count = getCorrectedCount(item);
  const range = countRange && `90% range ${countRange.map((bound) => formatNumber(bound)).join(" to ")}`;
  const modelCountLabel = hasCorrections(item) && `Was ${formatNumber(modelCount)}`;
  const renderCorrectionCount = ([kind, correctionCount]) => html`<span class="badge ${kind}">${formatNumber(correctionCount)} ${kind}</span>`;
  const viewCount = Object.keys(mosaic?.view_counts ?? {}).length;
  const exclusions = Object.entries(mosaic?.excluded ?? {}).map(([name, cause]) => html`<li>${name}: ${cause}</li>`);
  return html`
    <section class="card count-card">
      <div class="item-title">
        <h2>${isMosaic(item) ? `Mosaic of ${viewCount} ${pluralize(viewCount, "view")}` : item.name}</h2>
        <${Button} variant="quiet" onClick=${() => confirmAndRemoveItem(item)}>Remove<//>
      </div>
      <p role="status"><span class="count">${formatNumber(count)}</span> ${pluralize(count, "person", "people")}</p>
      <p class="muted">${[modelCountLabel, range].filter(Boolean).join(", ")}</p>
      <div class="row">${Object.entries(countCorrections(item.edits.corrections)).map(renderCorrectionCount)}</div>
      ${viewCount > 1 && html`<p class="muted">Magenta lines are the seams.</p>`}
      <${Notice}>${warning && `No range: ${warning}.`}<//>
      <${Notice}>${exclusions.length > 0 && html`<strong>Not in this total:</strong><ul>${exclusions}</ul>`}<//>
    </section>`;
}

export function ItemView({ item, tool, onToolChange }) {
  const { density, error, isStale } = useDensity(item);
  const activeTool = tool === "measure" && item.edits.measurement.method === "none" ? "view" : tool;
  return html`
    <div class="item-view">
      <${CountCard} item=${item} />
      <${Editor} item=${item} tool=${activeTool} onToolChange=${onToolChange} densityLayerUrl=${density?.layer} />
      <div class="stack">
        <${DensityCard} item=${item} density=${density} error=${error} isStale=${isStale} tool=${activeTool} onToolChange=${onToolChange} />
        <${DownloadsCard} item=${item} />
      </div>
    </div>`;
}
