// The photo screen: takes files that are chosen, dropped or pasted, and displays the selected item.

import { Button } from "../components/controls.js";
import { Notice } from "../components/messages.js";
import { PageHeader } from "../components/page-header.js";
import { useWindowEvent } from "../lib/hooks.js";
import { html, useRef, useState } from "../lib/preact.js";
import { useStore } from "../lib/store.js";
import { ItemList, MergePrompt } from "./item-list.js";
import { ItemView } from "./item-view.js";
import { addFiles, clearQueue, failuresStore, progressStore, retryFailedJobs } from "./jobs.js";
import { MAX_PHOTO_MB, MAX_REQUEST_MB } from "./requests.js";
import { itemsStore, selectedIdStore } from "./workspace.js";

const ACCEPTED_TYPES = "image/*,video/*,.heic,.heif,.avif,.tif,.tiff,.mkv,.mts";

/** Fixed to the window, so that it is in view and does not move the image during an edit. */
function JobStatus() {
  const [progress, failures] = [useStore(progressStore), useStore(failuresStore)];
  const failureList = html`
    <ul>${failures.map(({ message }) => html`<li>${message}</li>`)}</ul>
    <div class="row">
      ${failures.some((failure) => failure.retryJob) && html`<${Button} onClick=${retryFailedJobs}>Try again<//>`}
      <${Button} onClick=${() => failuresStore.set([])}>Dismiss<//>
    </div>`;
  const progressBar = progress?.total
    ? html`<progress key="determinate" aria-label="Progress" value=${progress.completed} max=${progress.total} />`
    : html`<progress key="indeterminate" aria-label="Progress" />`;
  return html`
    <div class="job-status">
      <${Notice} severity="error">${failures.length > 0 && failureList}<//>
      ${progress && html`
        <div class="card job-progress">
          <p role="status">${progress.label}</p>
          ${progressBar}
          <${Button} onClick=${clearQueue}>Cancel<//>
        </div>`}
    </div>`;
}

function DropTarget({ onChooseFiles }) {
  return html`
    <div class="drop-target">
      <h2>Drop photos or a panning video here</h2>
      <p>Overlapping photos can be merged into one total, and every dot can be corrected.</p>
      <${Button} variant="primary" onClick=${onChooseFiles}>Choose files<//>
      <p class="muted">This service counts them and stores nothing. Up to ${MAX_PHOTO_MB} MB per photo and ${MAX_REQUEST_MB} MB per video.</p>
    </div>`;
}

export function PhotoPage() {
  const [items, selectedId] = [useStore(itemsStore), useStore(selectedIdStore)];
  const [isDragging, setIsDragging] = useState(false);
  const [tool, setTool] = useState("view");
  const inputRef = useRef();
  const chooseFiles = () => inputRef.current.click();
  const selectedItem = items.find((item) => item.id === selectedId) ?? items[0];

  useWindowEvent("dragover", (event) => {
    event.preventDefault();
    setIsDragging(event.dataTransfer.types.includes("Files"));
  });
  useWindowEvent("dragleave", () => setIsDragging(false));
  useWindowEvent("drop", (event) => {
    event.preventDefault();
    setIsDragging(false);
    addFiles(event.dataTransfer.files);
  });
  useWindowEvent("paste", (event) => addFiles(event.clipboardData.files));
  function handleFileChange({ target }) {
    addFiles(target.files);
    target.value = "";
  }

  return html`
    <div class="stack ${isDragging ? "dragging" : ""}">
      <${PageHeader} title="Count a photo">${selectedItem && html`<${Button} onClick=${chooseFiles}>Add photos<//>`}<//>
      ${items.length > 1 && html`<${ItemList} items=${items} selectedId=${selectedItem.id} />`}
      ${selectedItem && html`<${MergePrompt} items=${items} selectedItem=${selectedItem} />`}
      ${selectedItem
        ? html`<${ItemView} key=${selectedItem.id} item=${selectedItem} tool=${tool} onToolChange=${setTool} />`
        : html`<${DropTarget} onChooseFiles=${chooseFiles} />`}
      <input type="file" multiple accept=${ACCEPTED_TYPES} hidden ref=${inputRef} onChange=${handleFileChange} />
      <${JobStatus} />
    </div>`;
}
