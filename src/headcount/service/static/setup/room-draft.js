// A room's unsaved form values: their creation, their submission, and their merge after a conflict.

const EMPTY_ROOM = { name: "", settings: {}, cameras: [] };

let nextCameraKey = 0;

const isEqual = (first, second) => JSON.stringify(first ?? null) === JSON.stringify(second ?? null);

/** `saved` is the service's description of the camera. Its address is kept while `address` is null. */
export function createCameraDraft(saved = null) {
  return {
    key: nextCameraKey++,
    saved,
    name: saved?.name ?? "",
    address: saved ? null : "",
    username: "",
    password: "",
    verify_tls: saved?.verify_tls ?? true,
    is_onvif: false,
    profile: null,
  };
}

export function createRoomDraft(room) {
  if (!room) return { ...EMPTY_ROOM, cameras: [createCameraDraft()] };
  return { name: room.name, settings: room.settings, cameras: room.cameras.map((camera) => createCameraDraft(camera)) };
}

export function formatCameraForm({ key: _key, saved, ...values }) {
  return { id: saved?.id ?? null, ...values };
}

/** Returns the settings of `changed` that differ from those of `original`, with null if deleted. */
export function getChangedSettings(original, changed) {
  const keys = Object.keys({ ...original.settings, ...changed.settings });
  const changedKeys = keys.filter((key) => !isEqual(original.settings[key], changed.settings[key]));
  return Object.fromEntries(changedKeys.map((key) => [key, changed.settings[key] ?? null]));
}

export function formatRoomForm(room, draft) {
  return { name: draft.name, settings: getChangedSettings(room ?? EMPTY_ROOM, draft), cameras: draft.cameras.map(formatCameraForm) };
}

export const isRoomEdited = (room, draft) => !isEqual(formatRoomForm(room, draft), formatRoomForm(room, createRoomDraft(room)));

/** Returns the current version of `room`, which may have another name, or null if it was removed. */
export function findLatestRoom(site, room, previousSite) {
  const isNewName = ({ name }) => !previousSite.rooms.some((previous) => previous.name === name);
  const sharesCamera = ({ cameras }) => cameras.some(({ id }) => room.cameras.some((camera) => camera.id === id));
  return site.rooms.find(({ name }) => name === room.name) ?? site.rooms.filter(isNewName).find(sharesCamera) ?? null;
}

function mergeCameraDraft(camera, latest) {
  const mergeValue = (key) => (camera[key] === camera.saved[key] ? latest[key] : camera[key]);
  return { ...camera, saved: latest, name: mergeValue("name"), verify_tls: mergeValue("verify_tls") };
}

/** A typed password stays with its own camera, and never moves to an address that replaced it. */
const detachCameraDraft = (camera) => ({ ...camera, saved: null, address: camera.address ?? "" });

/** Returns `latest` with the edits that `draft` made to `original`. The draft's values win. */
export function mergeRoomDraft(original, draft, latest) {
  if (!latest) return { ...draft, cameras: draft.cameras.map(detachCameraDraft) };
  const keptCameras = latest.cameras.flatMap((saved) => {
    const camera = draft.cameras.find((candidate) => candidate.saved?.id === saved.id);
    if (camera) return [mergeCameraDraft(camera, saved)];
    return original.cameras.some(({ id }) => id === saved.id) ? [] : [createCameraDraft(saved)];
  });
  const isDetached = ({ saved }) => !latest.cameras.some(({ id }) => id === saved?.id);
  const isEdited = (camera) => !isEqual(formatCameraForm(camera), formatCameraForm(createCameraDraft(camera.saved)));
  const cameras = [...keptCameras, ...draft.cameras.filter(isDetached).filter(isEdited).map(detachCameraDraft)];
  return {
    name: draft.name === original.name ? latest.name : draft.name,
    settings: { ...latest.settings, ...getChangedSettings(original, draft) },
    cameras: cameras.length ? cameras : [createCameraDraft()],
  };
}

export const haveCamerasChanged = (original, latest) => !isEqual(original.cameras, latest.cameras);
