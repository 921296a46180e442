// The thumbnails of the photos and mosaics, and the offer to merge them.

import { Button } from "../components/controls.js";
import { formatNumber } from "../lib/format.js";
import { html, useEffect, useRef } from "../lib/preact.js";
import { useStore } from "../lib/store.js";
import { listMergeSources, mergeAllSources, progressStore } from "./jobs.js";
import { getCorrectedCount, isMosaic, listPhotos, selectedIdStore } from "./workspace.js";

export function ItemList({ items, selectedId }) {
  const listRef = useRef();
  useEffect(() => {
    listRef.current.querySelector("[aria-current=true]").scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [selectedId]);
  const renderItem = (item) => html`
    <button key=${item.id} type="button" aria-current=${item.id === selectedId} onClick=${() => selectedIdStore.set(item.id)}>
      <img src=${item.thumbnailUrl} alt="" />
      <span><span class="muted">${item.name}</span> <strong>${formatNumber(getCorrectedCount(item))}</strong></span>
    </button>`;
  const sortedItems = [...items.filter(isMosaic), ...items.filter((item) => !isMosaic(item))];
  return html`<div class="item-list" role="group" aria-label="Photos" ref=${listRef}>${sortedItems.map(renderItem)}</div>`;
}

const isSameSource = (first, second) => first.file === second.file && first.edits?.corrections === second.edits?.corrections;

/** An edit never shows or hides this, which would move the image under the pointer. */
export function MergePrompt({ items, selectedItem }) {
  const isBusy = Boolean(useStore(progressStore));
  const [sources, photos] = [listMergeSources(), listPhotos()];
  const isCurrent = (item) =>
    item.sources?.length === sources.length && sources.every((source, index) => isSameSource(source, item.sources[index]));
  if (sources.length < 2 || isCurrent(selectedItem)) return null;
  const currentMosaic = items.find(isCurrent);
  const sum = formatNumber(photos.reduce((total, photo) => total + getCorrectedCount(photo), 0));
  let message = `These ${photos.length} photos add up to ${sum}, which counts people in an overlap twice.`;
  if (photos.length < 2) message = "Photos and videos of one crowd can be merged.";
  if (isMosaic(selectedItem)) message = "This mosaic does not reflect all current files and their corrections.";
  return html`
    <div class="notice info merge-prompt">
      <p>${message}</p>
      <${Button} variant="primary" disabled=${isBusy} onClick=${currentMosaic ? () => selectedIdStore.set(currentMosaic.id) : mergeAllSources}>
        ${currentMosaic ? "Show the merged total" : "Merge into one total"}
      <//>
    </div>`;
}
