// The downloads of an item. The service writes them.

import { Button } from "../components/controls.js";
import { downloadBlob } from "../lib/download.js";
import { html } from "../lib/preact.js";
import { requestExport } from "./requests.js";
import { isMosaic, listPhotos } from "./workspace.js";

export function DownloadsCard({ item }) {
  const items = isMosaic(item) ? [item] : listPhotos();
  const itemStem = item.name.replace(/\.\w+$/, "");
  const prefix = items.length === 1 ? `${itemStem}.` : "";
  const createDownload = (format, exportedItems, filePrefix) => async () =>
    downloadBlob(await requestExport(format, exportedItems), `${filePrefix}${format}`);
  return html`
    <section class="card downloads-card">
      <h2>Download</h2>
      <div class="download-buttons">
        <${Button} variant="primary" onClick=${createDownload("record.html", items, prefix)}>Record to cite<//>
        <${Button} onClick=${createDownload("overlay.jpg", [item], `${itemStem}.`)}>Overlay<//>
        ${!isMosaic(item) && html`<${Button} onClick=${createDownload("labels.csv", items, prefix)}>Labels<//>`}
        <${Button} onClick=${createDownload("labels.zip", items, prefix)}>Labels + images<//>
      </div>
      <p class="muted">
        ${items.length > 1 && `The record and the labels cover every photo. `}
        The labels are for <code>headcount train</code>.
      </p>
    </section>`;
}
