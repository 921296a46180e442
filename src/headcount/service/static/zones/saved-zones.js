// Loads and saves a camera's zones. A change applies only to the version that was loaded.

import { readJson, sendRequest } from "../lib/api.js";
import { useLatest, usePolling } from "../lib/hooks.js";
import { useState } from "../lib/preact.js";
import { parseShapes, serializeShapes } from "./shapes.js";

const RETRY_INTERVAL_SECONDS = 2;
const PRECONDITION_FAILED = 412;
const CONFLICT_MESSAGE = "Not saved: these zones were changed elsewhere, and are now shown as they are saved. Undo brings yours back.";

const isSameJson = (first, second) => JSON.stringify(first) === JSON.stringify(second);

async function fetchZones(path, options) {
  const response = await sendRequest(path, options);
  const zonesDocument = await readJson(response, options?.signal);
  const shapes = parseShapes(zonesDocument);
  return { shapes, version: { zonesDocument: serializeShapes(shapes, zonesDocument), etag: response.headers.get("ETag") } };
}

/** Connects `editor`, the result of `useShapeEditor`, to the zones at `path`. */
export function useSavedZones(path, editor) {
  const [version, setVersion] = useState(null);
  const versionRef = useLatest(version);

  async function loadOnce(options) {
    if (versionRef.current) return;
    const storedZones = await fetchZones(path, options);
    editor.initializeShapes(storedZones.shapes);
    setVersion(storedZones.version);
  }
  const { error: loadError } = usePolling(loadOnce, RETRY_INTERVAL_SECONDS, [path]);

  /** Shows the stored zones. Undo restores the shapes that they replace. */
  function showStoredZones(storedZones) {
    editor.replaceShapes(storedZones.shapes);
    setVersion(storedZones.version);
  }

  /** Sends `zonesDocument`, or deletes the drawn zones if it is undefined. Returns the new ETag. */
  async function sendChange(zonesDocument) {
    const options = { method: zonesDocument ? "PUT" : "DELETE", json: zonesDocument, headers: { "If-Match": version.etag } };
    try {
      return (await sendRequest(path, options)).headers.get("ETag");
    } catch (error) {
      if (error.status !== PRECONDITION_FAILED) throw error;
      const storedZones = await fetchZones(path);
      // An earlier attempt was stored, but its response was lost.
      if (isSameJson(storedZones.version.zonesDocument, zonesDocument)) return storedZones.version.etag;
      showStoredZones(storedZones);
      throw new Error(CONFLICT_MESSAGE);
    }
  }

  const editedDocument = version && serializeShapes(editor.shapes, version.zonesDocument);
  return {
    isLoaded: version !== null,
    loadError,
    hasUnsavedChanges: version !== null && !isSameJson(editedDocument, version.zonesDocument),

    async save() {
      setVersion({ zonesDocument: editedDocument, etag: await sendChange(editedDocument) });
    },

    async reset() {
      await sendChange(undefined);
      showStoredZones(await fetchZones(path));
    },
  };
}
