// The list of configured rooms, and the settings that apply to all of them.

import { Button } from "../components/controls.js";
import { confirmAction } from "../components/dialog.js";
import { Notice } from "../components/messages.js";
import { PageHeader } from "../components/page-header.js";
import { fetchJson } from "../lib/api.js";
import { refreshRooms } from "../lib/live-rooms.js";
import { html } from "../lib/preact.js";
import { getSetupRoomPath, ReadOnlyNotice, SiteLoader, setCameraViews } from "./site-loader.js";

async function removeRoom(room, reloadSite) {
  const isConfirmed = await confirmAction({
    title: `Remove ${room.name}?`,
    message: "Counting stops, and its camera passwords are deleted. Its history returns if you add a room with this name again.",
    confirmLabel: "Remove room",
  });
  if (!isConfirmed) return;
  try {
    await fetchJson(`api/${getSetupRoomPath(room.name)}`, { method: "DELETE", headers: { "If-Match": room.version } });
  } catch (error) {
    if (error.status !== 412) throw error;
    await reloadSite();
    throw new Error(`Someone else has changed or removed ${room.name}, so nothing was removed now. The list is up to date.`);
  }
  await Promise.all([reloadSite(), refreshRooms()]);
}

function RoomCard({ room, liveRoom, reloadSite }) {
  const renderCamera = (camera, index) => html`
    <li key=${camera.id}>
      <span>${camera.name && `${camera.name}: `}<span class="muted">${camera.location}</span></span>
      ${liveRoom?.cameras[index] && html`<a href="#/room/${liveRoom.number}/${index + 1}">Zones and lines</a>`}
    </li>`;
  return html`
    <section class="card" aria-label=${room.name}>
      <h2>${room.name}</h2>
      <ul class="camera-list">${room.cameras.map(renderCamera)}</ul>
      <${Notice}>${liveRoom?.problem && liveRoom.problem !== "starting" && `Not counting: ${liveRoom.problem}.`}<//>
      <div class="row">
        <a class="button" href="#/${getSetupRoomPath(room.name)}">Edit</a>
        <${Button} variant="quiet" onClick=${() => removeRoom(room, reloadSite)}>Remove<//>
      </div>
    </section>`;
}

function SiteOverview({ site, reloadSite, liveRooms }) {
  const applySiteFile = () => fetchJson("api/setup/reload", { method: "POST" }).then(reloadSite);
  const toggleCameraViews = () => setCameraViews(!site.camera_views).then(reloadSite);
  const renderRoom = (room) => html`
    <${RoomCard} key=${room.name} room=${room} reloadSite=${reloadSite}
      liveRoom=${liveRooms.find(({ name }) => name === room.name)} />`;
  const unappliedMessage = html`
    <div class="row space-between">
      The settings file was edited, and the rooms below are not running that way yet.
      <${Button} onClick=${applySiteFile}>Apply the file<//>
    </div>`;
  return html`
    <${PageHeader} title="Set-up"><a class="button primary" href="#/setup/new">Add a room</a><//>
    <${ReadOnlyNotice} site=${site} />
    <${Notice}>${!site.is_applied && unappliedMessage}<//>
    ${site.rooms.length ? html`<div class="card-grid">${site.rooms.map(renderRoom)}</div>` : html`<p>There are no rooms yet.</p>`}
    <section class="card">
      <h2>Camera views are ${site.camera_views ? "on" : "off"}</h2>
      <p class="muted">
        You need them to draw zones and lines. They are blurred, never stored, and shown only with the change token. Counting works without them.
      </p>
      <div class="row"><${Button} onClick=${toggleCameraViews}>Turn ${site.camera_views ? "off" : "on"} camera views<//></div>
    </section>
    <p class="muted">Settings file: <code>${site.site_file}</code></p>`;
}

export function SitePage({ rooms }) {
  const renderSite = (site, reloadSite) => html`<${SiteOverview} site=${site} reloadSite=${reloadSite} liveRooms=${rooms} />`;
  return html`<${SiteLoader} renderSite=${renderSite} />`;
}
