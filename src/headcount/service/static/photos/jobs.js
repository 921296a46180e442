// The queue of counting and merging jobs. It keeps running while another page is displayed.

import { createStore } from "../lib/store.js";
import { BYTES_PER_MB, MAX_PHOTO_MB, requestCount, requestMerge } from "./requests.js";
import { addItem, createUniqueName, hasEdits, isMosaic, itemsStore, listPhotos, removeItem, selectedIdStore } from "./workspace.js";

export const MAX_PHOTO_COUNT = 200;

const THUMBNAIL_HEIGHT_PX = 128;
const VIDEO_NAME_PATTERN = /\.(mp4|m4v|mov|mkv|webm|avi|wmv|asf|flv|3gp|ogv|mpe?g|m?ts|m2ts|mxf)$/i;

/** `{label, completed, total}` while a job runs, otherwise null. `total` is null if unknown. */
export const progressStore = createStore(null);

/** `{message, retryJob}` per failed job. `retryJob` is null if the input is the cause. */
export const failuresStore = createStore([]);

let queue = null; // `{jobs, controller}` while jobs run. A job is `{name, run(context)}`.

const isVideo = (file) => VIDEO_NAME_PATTERN.test(file.name);

export async function loadImage(url) {
  const image = new Image();
  await new Promise((resolve, reject) => {
    const rejectWithMessage = () => reject(new Error("The browser could not display the image."));
    Object.assign(image, { onload: resolve, onerror: rejectWithMessage, src: url });
  });
  return image;
}

/** The content security policy does not allow `fetch` to read a data URL. */
function convertDataUrlToBlob(dataUrl) {
  const text = atob(dataUrl.slice(dataUrl.indexOf(",") + 1));
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Blob([bytes], { type: "image/jpeg" });
}

/** Browsers decode fewer formats than the service, and may orient them differently, hence its preview. */
async function createPreviewUrls(previewBlob) {
  const previewUrl = URL.createObjectURL(previewBlob);
  const image = await loadImage(previewUrl);
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [Math.ceil((image.width / image.height) * THUMBNAIL_HEIGHT_PX), THUMBNAIL_HEIGHT_PX];
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return { previewUrl, thumbnailUrl: canvas.toDataURL("image/jpeg") };
}

async function countPhoto(originalFile, isSelected, { signal, position, jobCount }) {
  const { name, size } = originalFile;
  if (size > MAX_PHOTO_MB * BYTES_PER_MB) throw new Error(`${name} is over the limit of ${MAX_PHOTO_MB} MB.`);
  if (listPhotos().length >= MAX_PHOTO_COUNT) throw new Error(`${name} is over the limit of ${MAX_PHOTO_COUNT} photos.`);
  const isSingle = jobCount === 1;
  const label = isSingle ? `Counting ${name}` : `Counting ${position + 1} of ${jobCount}: ${name}`;
  progressStore.set({ label, completed: position, total: isSingle ? null : jobCount });
  // A copy keeps the downloads working after the file is moved, or its memory card is removed.
  const content = await originalFile.arrayBuffer().catch(() => Promise.reject(new Error(`${name} is not a readable file.`)));
  const file = new Blob([content]);
  const { preview, ...result } = await requestCount(file, name, signal);
  const duplicate = listPhotos().find((photo) => photo.result.sha256 === result.sha256);
  if (duplicate) throw new Error(`${name} is already here${duplicate.name === name ? "" : `, as ${duplicate.name}`}.`);
  const item = addItem({ name, file, result, ...(await createPreviewUrls(convertDataUrlToBlob(preview))) });
  if (isSelected) selectedIdStore.set(item.id);
}

async function mergeSources(sources, { signal }) {
  const reportProgress = ({ stage, completed, total }) => {
    const counter = total ? `: ${completed} of ${total}` : completed ? `: ${completed} frames` : "";
    progressStore.set({ label: `${stage}${counter}`, completed, total });
  };
  reportProgress({ stage: "Uploading" });
  const { image, ...result } = await requestMerge(sources, reportProgress, signal);
  const file = convertDataUrlToBlob(image);
  const previewUrls = await createPreviewUrls(file);
  // An earlier mosaic of some of the same sources is obsolete, unless it was edited.
  const isMerged = (source) => sources.some((candidate) => candidate.file === source.file);
  const isObsolete = (item) => isMosaic(item) && !hasEdits(item) && item.sources.every(isMerged);
  for (const item of itemsStore.get().filter(isObsolete)) removeItem(item);
  selectedIdStore.set(addItem({ name: "mosaic.jpg", file, result, sources, ...previewUrls }).id);
}

async function enqueueJobs(newJobs) {
  if (queue) return void queue.jobs.push(...newJobs);
  queue = { jobs: [...newJobs], controller: new AbortController() };
  const [{ jobs }, { signal }] = [queue, queue.controller];
  for (let position = 0; position < jobs.length && !signal.aborted; position++) {
    const job = jobs[position];
    try {
      await job.run({ signal, position, jobCount: jobs.length });
    } catch (error) {
      if (signal.aborted) break;
      const isTransient = error.status !== undefined && error.status !== 422;
      const message = isTransient ? `${job.name}: ${error.message}` : error.message;
      failuresStore.set([...failuresStore.get(), { message, retryJob: isTransient ? job : null }]);
    }
  }
  if (!signal.aborted) clearQueue();
}

/** Aborts the running job, and drops the others. */
export function clearQueue() {
  queue?.controller.abort();
  queue = null;
  progressStore.set(null);
}

/** Forgets the failures that are caused by the input. */
const clearInputFailures = () => failuresStore.set(failuresStore.get().filter((failure) => failure.retryJob));

export function retryFailedJobs() {
  const jobs = failuresStore.get().flatMap((failure) => failure.retryJob ?? []);
  failuresStore.set([]);
  enqueueJobs(jobs);
}

/** Counts each photo of `fileList`, and merges each video into a mosaic. */
export function addFiles(fileList) {
  const files = [...fileList];
  if (files.length === 0) return;
  clearInputFailures();
  const createJob = (file, index) => ({
    name: file.name,
    run: (context) => (isVideo(file) ? mergeSources([{ name: file.name, file }], context) : countPhoto(file, index === 0, context)),
  });
  enqueueJobs(files.map(createJob));
}

/** Returns the photo items, and the videos of all mosaics under unique names. */
export function listMergeSources() {
  const sources = listPhotos();
  for (const { name, file, result } of itemsStore.get().flatMap((item) => item.sources ?? [])) {
    if (result || sources.some((source) => source.file === file)) continue;
    sources.push({ name: createUniqueName(name, sources.map((source) => source.name)), file });
  }
  return sources;
}

export function mergeAllSources() {
  clearInputFailures();
  enqueueJobs([{ name: "Merging", run: (context) => mergeSources(listMergeSources(), context) }]);
}
