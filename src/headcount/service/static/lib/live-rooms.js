// The rooms' current state, from the service's event stream.

import { fetchJson, requestSignIn, sendRequest } from "./api.js";
import { createStore } from "./store.js";

const IDLE_TIMEOUT_MS = 12_000; // the service sends an event at least every 5 s
const RECONNECT_DELAY_MS = 2000;

/** The content of `/api/rooms`, or null until it is loaded. Counts are null while disconnected. */
export const roomsStore = createStore(null);
export const isConnectedStore = createStore(true);

/** Loads the rooms without waiting for the next event, such as after adding one. */
export async function refreshRooms() {
  roomsStore.set(await fetchJson("api/rooms"));
}

const mapValues = (object, transform) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, transform(value)]));

function markRoomUnknown(room) {
  return {
    ...room,
    occupancy: null,
    full: null,
    outdoor_air_l_s: null,
    problem: "no connection to the service",
    zones: mapValues(room.zones, () => null),
    zone_details: mapValues(room.zone_details, (zone) => ({ ...zone, full: null, longest_stay_s: null })),
    lines: mapValues(room.lines, (line) => ({ ...line, counting: false })),
  };
}

/** `EventSource` cannot send an Authorization header, so the stream is parsed here. */
async function readEventStream() {
  const controller = new AbortController();
  document.onvisibilitychange = () => controller.abort();
  const startIdleTimer = () => setTimeout(() => controller.abort(), IDLE_TIMEOUT_MS);
  let idleTimer = startIdleTimer();
  const { body } = await sendRequest("api/events", { signal: controller.signal, isBackground: true });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partialEvent = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    clearTimeout(idleTimer);
    idleTimer = startIdleTimer();
    const events = (partialEvent + chunk.value).split("\n\n");
    partialEvent = events.pop();
    if (events.length === 0) continue;
    roomsStore.set(JSON.parse(events.at(-1).slice("data: ".length)));
    if (!isConnectedStore.get()) isConnectedStore.set(true);
  }
}

/**
 * Keeps `roomsStore` current while the tab is visible. A hidden tab closes its stream, because a
 * browser opens at most six connections to a host, over all tabs.
 */
export async function subscribeToRooms() {
  for (;;) {
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    const error = await readEventStream().catch((streamError) => streamError);
    if (document.hidden) continue;
    isConnectedStore.set(false);
    roomsStore.set(roomsStore.get()?.map(markRoomUnknown) ?? null);
    if (error?.status === 401) await requestSignIn(false);
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
  }
}
