// Requests to the photo routes. Each one carries all of its input, because the service stores none.

import { ApiError, fetchBlob, fetchJson, formatSentence, sendRequest } from "../lib/api.js";
import { isMeasurementComplete, listRequiredDistances } from "./measurement.js";

export const MAX_PHOTO_MB = 100;
export const MAX_REQUEST_MB = 700;
export const BYTES_PER_MB = 1e6;

const INTERRUPTED_MESSAGE = "The connection to the service was lost. Check that it is running, then try again.";

/** `files` are `{name, file}`. The size is checked here, because a browser hides an early response. */
function createForm(description, files = []) {
  const sizeMb = files.reduce((sum, { file }) => sum + file.size, 0) / BYTES_PER_MB;
  if (sizeMb > MAX_REQUEST_MB) {
    throw new Error(`These files have ${Math.ceil(sizeMb)} MB together, and the limit is ${MAX_REQUEST_MB} MB.`);
  }
  const form = new FormData();
  form.append("description", new Blob([JSON.stringify(description)]), "description.json");
  for (const { name, file } of files) form.append("files", file, name);
  return form;
}

function serializeMeasurement(measurement, { width, height }) {
  if (!isMeasurementComplete(measurement)) return {};
  const { method, vertices, areaM2, cameraHeightM } = measurement;
  if (method === "area") return { area: { area_m2: areaM2, polygon: vertices.length ? vertices : null } };
  const distancesM = listRequiredDistances(measurement).map((distance) => distance.value);
  return { ground: { points: vertices, distances_m: distancesM, size: [width, height], camera_height_m: cameraHeightM } };
}

/** The service's `EditedImage`. */
export function serializeItem({ name, result, edits }, includeMeasurement = true) {
  const { width, height, points, scores, count_range, warning, model_sha256, mosaic } = result;
  return {
    name,
    model_sha256,
    people: { width, height, points, scores, count_range, warning },
    corrections: edits.corrections,
    mosaic,
    ...(includeMeasurement ? serializeMeasurement(edits.measurement, result) : {}),
  };
}

export function requestCount(file, name, signal) {
  const body = new FormData();
  body.append("file", file, name);
  return fetchJson("api/count?preview=true", { method: "POST", body, signal });
}

async function* readJsonLines(response, signal) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const readChunk = () => reader.read().catch((error) => Promise.reject(signal.aborted ? error : new ApiError(INTERRUPTED_MESSAGE, 0)));
  let partialLine = "";
  for (let chunk = await readChunk(); !chunk.done; chunk = await readChunk()) {
    const lines = chunk.value.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}

/** `sources` are photo items, and videos as `{name, file}`. `onProgress` gets `{stage, completed, total}`. */
export async function requestMerge(sources, onProgress, signal) {
  const images = sources.filter((source) => source.result).map((photo) => serializeItem(photo, false));
  const response = await sendRequest("api/photos/merge", { method: "POST", body: createForm({ images }, sources), signal });
  for await (const message of readJsonLines(response, signal)) {
    if (message.result) return message.result;
    if (message.detail) throw new ApiError(formatSentence(message.detail), 422);
    onProgress(message.progress);
  }
  throw new ApiError(INTERRUPTED_MESSAGE, 0);
}

export function requestDensity(item, signal) {
  return fetchJson("api/photos/density", { method: "POST", body: createForm({ images: [serializeItem(item)] }), signal });
}

/** `format` is the last segment of an export route. */
export function requestExport(format, items) {
  const images = items.map((item) => serializeItem(item, !format.startsWith("labels")));
  const body = createForm({ images }, format === "labels.csv" ? [] : items);
  return fetchBlob(`api/photos/${format}`, { method: "POST", body });
}
