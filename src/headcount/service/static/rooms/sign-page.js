// A full-screen sign for a door: the count of a room or zone against its capacity.

import { Button } from "../components/controls.js";
import { formatNumber, pluralize } from "../lib/format.js";
import { html, useEffect } from "../lib/preact.js";
import { MissingRoomPage } from "./missing-room-page.js";

/** Keeps the display on. The API exists only on HTTPS and localhost, and a hidden tab loses the lock. */
function useWakeLock() {
  useEffect(() => {
    let lockPromise;
    function requestLock() {
      if (!document.hidden) lockPromise = navigator.wakeLock?.request().catch(() => null);
    }
    requestLock();
    document.addEventListener("visibilitychange", requestLock);
    return () => {
      document.removeEventListener("visibilitychange", requestLock);
      lockPromise?.then((lock) => lock?.release());
      if (document.fullscreenElement) document.exitFullscreen();
    };
  }, []);
}

function getSignState({ count, capacity, full, warning }) {
  if (count === null) return ["unknown", "Count unavailable"];
  if (full) return ["full", "Full. Please wait"];
  if (warning) return ["unknown", "The count may be too low"];
  return capacity ? ["available", "Space available"] : ["neutral", `${pluralize(count, "person", "people")} inside`];
}

const toggleFullScreen = () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen());

export function SignPage({ room, params }) {
  useWakeLock();
  const zoneName = params.zoneName && decodeURIComponent(params.zoneName);
  if (zoneName && !Object.hasOwn(room.zones, zoneName)) return html`<${MissingRoomPage} subject="zone" />`;
  const area = zoneName
    ? { ...room.zone_details[zoneName], name: zoneName, count: room.zones[zoneName], warning: room.warning }
    : { ...room, count: room.occupancy };
  const [state, message] = getSignState(area);
  const countText = area.count === null ? "?" : formatNumber(area.count);
  const capacityText = area.capacity ? ` of ${formatNumber(area.capacity)}` : "";
  return html`
    <div class="sign sign-${state}" style=${{ "--character-count": countText.length + capacityText.length / 2 }}>
      <h1>${area.name}</h1>
      <div role="status">
        <p class="sign-count">${countText}<small>${capacityText}</small></p>
        <p class="sign-message">${message}</p>
      </div>
      <div class="row sign-controls">
        <a class="button" href="#/room/${room.number}">Back</a>
        ${document.fullscreenEnabled && html`<${Button} onClick=${toggleFullScreen}>Full screen<//>`}
      </div>
    </div>`;
}
