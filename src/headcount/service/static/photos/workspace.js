// The counted photos and mosaics, with their edits. They outlive the page, but not the tab.

import { createStore } from "../lib/store.js";
import { countCorrections, NO_CORRECTIONS } from "./corrections.js";

const MAX_UNDO_STEP_COUNT = 500;
const NO_MEASUREMENT = { method: "none", vertices: [], areaM2: null, distancesM: [], isRectangle: true, cameraHeightM: null };
const NO_EDITS = { corrections: NO_CORRECTIONS, measurement: NO_MEASUREMENT };

/**
 * An item is `{id, name, file, result, previewUrl, thumbnailUrl, sources, edits, past, future}`.
 * `result` is the service's response, and never changes. Only a mosaic has `sources`: the photo
 * items as they were when merged, and the videos.
 */
export const itemsStore = createStore([]);
export const selectedIdStore = createStore(null);

let nextItemId = 1;

export const isMosaic = (item) => Boolean(item.sources);

export const listPhotos = () => itemsStore.get().filter((item) => !isMosaic(item));

export const hasCorrections = (item) => Object.values(countCorrections(item.edits.corrections)).some(Boolean);

export const hasEdits = (item) => hasCorrections(item) || item.edits.measurement.method !== "none";

export const getCorrectedCount = ({ result, edits: { corrections } }) =>
  result.count + corrections.added.length - corrections.removed.length;

/** Labels refer to an image by name, and some file systems ignore its case. */
export function createUniqueName(name, usedNames = itemsStore.get().map((item) => item.name)) {
  const isUsed = (candidate) => usedNames.some((usedName) => usedName.toLowerCase() === candidate.toLowerCase());
  let uniqueName = name;
  for (let number = 2; isUsed(uniqueName); number++) uniqueName = name.replace(/(\.\w+)?$/, `-${number}$1`);
  return uniqueName;
}

export function addItem(fields) {
  const name = createUniqueName(fields.name.replace(/[\\/\p{Cc}]/gu, "_")); // the service rejects a path
  const item = { ...fields, id: nextItemId++, name, edits: NO_EDITS, past: [], future: [] };
  itemsStore.set([...itemsStore.get(), item]);
  return item;
}

export function removeItem({ id, previewUrl }) {
  itemsStore.set(itemsStore.get().filter((item) => item.id !== id));
  URL.revokeObjectURL(previewUrl);
}

function updateItem(id, computeChanges) {
  itemsStore.set(itemsStore.get().map((item) => (item.id === id ? { ...item, ...computeChanges(item) } : item)));
}

/** Updates `edits[field]` in one undo step, which consecutive calls with one `mergeKey` share. */
export function editItem(id, field, update, mergeKey) {
  updateItem(id, ({ edits, past, mergeKey: previousKey }) => ({
    edits: { ...edits, [field]: update(edits[field]) },
    past: mergeKey && mergeKey === previousKey ? past : [...past, edits].slice(-MAX_UNDO_STEP_COUNT),
    future: [],
    mergeKey,
  }));
}

export function undoEdit(id) {
  updateItem(id, ({ edits, past, future }) =>
    past.length ? { edits: past.at(-1), past: past.slice(0, -1), future: [edits, ...future], mergeKey: null } : {},
  );
}

export function redoEdit(id) {
  updateItem(id, ({ edits, past, future }) =>
    future.length ? { edits: future[0], past: [...past, edits], future: future.slice(1), mergeKey: null } : {},
  );
}

// The router's guard does not fit: another page of the application keeps the items, a reload does not.
addEventListener("beforeunload", (event) => {
  if (itemsStore.get().some((item) => hasEdits(item) || isMosaic(item))) event.preventDefault();
});
