// The form that adds or edits a room.

import { Button, Form, TextField } from "../components/controls.js";
import { Notice } from "../components/messages.js";
import { PageHeader } from "../components/page-header.js";
import { fetchJson } from "../lib/api.js";
import { refreshRooms, roomsStore } from "../lib/live-rooms.js";
import { html, useEffect, useRef, useState } from "../lib/preact.js";
import { confirmDiscardChanges, navigate, useUnsavedChangesGuard } from "../lib/router.js";
import { CameraFields } from "./camera-fields.js";
import {
  createCameraDraft,
  createRoomDraft,
  findLatestRoom,
  formatRoomForm,
  getChangedSettings,
  haveCamerasChanged,
  isRoomEdited,
  mergeRoomDraft,
} from "./room-draft.js";
import { RoomSettings, SETTING_LABELS } from "./room-settings.js";
import { getSetupRoomPath, ReadOnlyNotice, SiteLoader } from "./site-loader.js";

const PARENT_LINK = { href: "#/setup", label: "Set-up" };

function describeConflict(original, latest) {
  if (!latest) return "Someone else removed this room while you were editing. Your entries are still here. To add it again, enter its camera addresses and save.";
  const changedValues = { ...(latest.name !== original.name && { name: latest.name }), ...getChangedSettings(original, latest) };
  const changes = Object.entries(changedValues).map(([key, value]) => `${SETTING_LABELS[key] ?? key}: ${value ?? "not set"}`);
  if (haveCamerasChanged(original, latest)) changes.push("its cameras");
  return `Someone else changed this room while you were editing (${changes.join("; ")}). Nothing is lost: the form now has their changes, with yours on top. Check it, then save again.`;
}

function describeSaveError(error) {
  const [key, index] = error.body?.location ?? [];
  if (error.status === 0) return "The service did not answer. It may be restarting. Your entries are still here: wait a moment, then save again.";
  if (key === "cameras" && index !== undefined) return `Camera ${index + 1}: ${error.message}`;
  if (key) return `${SETTING_LABELS[key] ?? key}: ${error.message.replace(/^Input should/, "This must")}`;
  return `The room was not saved, and your entries are still here. ${error.message}`;
}

function RoomForm({ site, reloadSite, initialRoom, liveRooms }) {
  const [room, setRoom] = useState(initialRoom);
  const [draft, setDraft] = useState(() => createRoomDraft(initialRoom));
  const nameCardRef = useRef();
  const updateDraft = (getChanges) => setDraft((current) => ({ ...current, ...getChanges(current) }));
  const updateCameras = (transform) => updateDraft(({ cameras }) => ({ cameras: transform(cameras) }));
  useUnsavedChangesGuard(isRoomEdited(room, draft));
  useEffect(() => {
    if (!room) nameCardRef.current.querySelector("input").focus();
  }, []);

  async function mergeLatestRoom() {
    const latest = findLatestRoom(await reloadSite(), room, site);
    setRoom(latest);
    setDraft((current) => mergeRoomDraft(room, current, latest));
    return describeConflict(room, latest);
  }

  async function saveRoom() {
    const { views, occupancy_from: source } = draft.settings;
    if (draft.cameras.length > 1 && !views && source !== "doors") {
      throw new Error("Under Counting, choose whether the cameras show different people or the same people.");
    }
    const json = formatRoomForm(room, draft);
    try {
      if (room) await fetchJson(`api/${getSetupRoomPath(room.name)}`, { method: "PUT", json, headers: { "If-Match": room.version } });
      else await fetchJson("api/setup/rooms", { method: "POST", json });
      await refreshRooms();
    } catch (error) {
      throw new Error(error.status === 412 ? await mergeLatestRoom() : describeSaveError(error));
    }
    const liveRoom = roomsStore.get().find(({ name }) => name === draft.name.trim());
    navigate(room || !liveRoom ? "/setup" : `/room/${liveRoom.number}/1`, { replace: true });
  }

  async function cancelEditing() {
    if (await confirmDiscardChanges()) navigate("/setup");
  }

  function renderCamera(camera, index) {
    const updateCamera = (changes) => updateCameras((cameras) => cameras.map((item) => (item.key === camera.key ? { ...item, ...changes } : item)));
    const removeCamera = () => updateCameras((cameras) => cameras.filter(({ key }) => key !== camera.key));
    return html`
      <${CameraFields} key=${camera.key} camera=${camera} position=${draft.cameras.length > 1 && index + 1} roomName=${room?.name}
        hasCameraViews=${site.camera_views} reloadSite=${reloadSite} onChange=${updateCamera} onRemove=${removeCamera} />`;
  }

  const lineNames = Object.keys(liveRooms.find(({ name }) => name === room?.name)?.lines ?? {});
  return html`
    <div class="stack setup-form">
      <${PageHeader} title=${room ? `Edit ${room.name}` : "Add a room"} parent=${PARENT_LINK} />
      <${ReadOnlyNotice} site=${site} />
      <${Form} onSubmit=${saveRoom} onCancel=${cancelEditing} submitLabel=${room ? "Save" : "Save and draw zones"}>
        <section class="card" ref=${nameCardRef}>
          <${TextField} label=${SETTING_LABELS.name} required maxlength="100" autocomplete="off" value=${draft.name}
            onChange=${(name) => updateDraft(() => ({ name }))} />
        </section>
        ${draft.cameras.map(renderCamera)}
        <div class="row"><${Button} onClick=${() => updateCameras((cameras) => [...cameras, createCameraDraft()])}>Add another camera<//></div>
        <${RoomSettings} settings=${draft.settings} cameraCount=${draft.cameras.length} lineNames=${lineNames} uses=${site.uses}
          onChange=${(changes) => updateDraft(({ settings }) => ({ settings: { ...settings, ...changes } }))} />
      <//>
    </div>`;
}

/** The room is looked up once, so the form outlives a rename or a removal by someone else. */
function RoomLookup({ site, reloadSite, name, liveRooms }) {
  const [room] = useState(() => site.rooms.find((candidate) => candidate.name === name) ?? null);
  if (room || !name) return html`<${RoomForm} site=${site} reloadSite=${reloadSite} initialRoom=${room} liveRooms=${liveRooms} />`;
  return html`
    <${PageHeader} title=${name} parent=${PARENT_LINK} />
    <${Notice}>There is no room with this name. It may have been renamed or removed.<//>`;
}

export function RoomPage({ rooms, params }) {
  const name = params.name && decodeURIComponent(params.name);
  const renderSite = (site, reloadSite) => html`<${RoomLookup} site=${site} reloadSite=${reloadSite} name=${name} liveRooms=${rooms} />`;
  return html`<${SiteLoader} renderSite=${renderSite} />`;
}
