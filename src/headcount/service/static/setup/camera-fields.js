// One camera of the room form: its address, the network search, and the check.

import { Button, CheckboxField, SelectField, TextField } from "../components/controls.js";
import { Notice } from "../components/messages.js";
import { fetchJson } from "../lib/api.js";
import { html, useRef, useState } from "../lib/preact.js";
import { CameraPreview, usePreview } from "./camera-preview.js";

const EXACT_TEXT_ATTRIBUTES = { autocomplete: "off", autocapitalize: "off", spellcheck: false };

function SearchResults({ cameras, onSelect }) {
  if (cameras.length === 0) {
    return html`
      <${Notice} severity="info">
        No camera answered. It must be on the same network as this service, with ONVIF turned on. You can also type its IP address above.
      <//>`;
  }
  const renderCamera = (camera) => html`
    <${Button} key=${camera.address} onClick=${() => onSelect(camera)}>
      ${[...new Set([camera.name, camera.model])].filter(Boolean).join(" ") || "Camera"} at ${camera.host}
    <//>`;
  return html`<div class="search-results" role="group" aria-label="Cameras found">${cameras.map(renderCamera)}</div>`;
}

function AddressFields({ camera, onChange, onCameraSelected }) {
  const [foundCameras, setFoundCameras] = useState(null);
  const searchNetwork = async () => setFoundCameras(await fetchJson("api/setup/discovery", { method: "POST" }));
  function setAddress(address, isOnvif = false) {
    setFoundCameras(null);
    onChange({ address, is_onvif: isOnvif, profile: null });
  }
  function selectCamera({ address }) {
    setAddress(address, true);
    onCameraSelected();
  }
  if (camera.address === null) {
    return html`
      <div class="row space-between">
        <code>${camera.saved.location}${camera.saved.is_url && "/…"}</code>
        <${Button} onClick=${() => setAddress("")}>Change address<//>
      </div>`;
  }
  return html`
    <${TextField} label="Camera address" required inputmode="url" ...${EXACT_TEXT_ATTRIBUTES} value=${camera.address}
      onChange=${(address) => setAddress(address)} hint="A stream such as rtsp://10.0.0.5/stream, an IP address, or a video file." />
    <div class="row">
      <${Button} onClick=${searchNetwork}>Search the network<//>
      ${camera.saved && html`<${Button} variant="quiet" onClick=${() => setAddress(null)}>Keep the saved address<//>`}
    </div>
    ${foundCameras && html`<${SearchResults} cameras=${foundCameras} onSelect=${selectCamera} />`}`;
}

function CredentialFields({ camera, onChange }) {
  const hasSavedCredentials = camera.saved?.has_credentials;
  const placeholder = hasSavedCredentials && camera.address === null ? "Unchanged" : "";
  const hint = hasSavedCredentials && camera.address !== null && "The saved password is never sent to a new address, so enter it again.";
  // "new-password" stops a browser from filling in the change token, which would go to the camera.
  return html`
    <div class="setup-fields credential-fields">
      <${TextField} label="User name" ...${EXACT_TEXT_ATTRIBUTES} placeholder=${placeholder} value=${camera.username}
        onChange=${(username) => onChange({ username })} />
      <${TextField} label="Password" type="password" autocomplete="new-password" placeholder=${placeholder} hint=${hint}
        value=${camera.password} onChange=${(password) => onChange({ password })} />
    </div>`;
}

/** `position` is falsy for a room's only camera. `onChange` gets the changed values. */
export function CameraFields({ camera, position, roomName, hasCameraViews, reloadSite, onChange, onRemove }) {
  const { preview, startPreview, stopPreview } = usePreview(roomName);
  function updateConnection(changes) {
    stopPreview();
    onChange(changes);
  }
  function selectProfile(profile) {
    onChange({ profile });
    startPreview({ ...camera, profile });
  }
  const cardRef = useRef();
  const focusUserName = () => cardRef.current.querySelector(".credential-fields input").focus();
  const title = position ? `Camera ${position}` : "Camera";
  const usesTls = !camera.verify_tls || /^\s*(https|rtsps):/i.test(camera.address ?? camera.saved.location);
  const profileOptions = preview?.profiles?.map(({ token, name, width, height }) => ({ value: token, label: `${name}, ${width} × ${height}` }));
  return html`
    <section class="card" aria-label=${title} ref=${cardRef}>
      <div class="row space-between">
        <h2>${title}</h2>
        ${position && html`<${Button} variant="quiet" onClick=${onRemove}>Remove camera<//>`}
      </div>
      ${(position || camera.saved?.name) && html`<${TextField} label="Camera name" maxlength="100" value=${camera.name} onChange=${(name) => onChange({ name })} />`}
      <${AddressFields} camera=${camera} onChange=${updateConnection} onCameraSelected=${focusUserName} />
      ${(camera.address !== null || camera.saved.is_url) && html`<${CredentialFields} camera=${camera} onChange=${updateConnection} />`}
      ${usesTls && html`<${CheckboxField} label="Verify the camera's certificate" value=${camera.verify_tls} onChange=${(value) => updateConnection({ verify_tls: value })} />`}
      <div class="row"><${Button} disabled=${camera.address === ""} onClick=${() => startPreview(camera)}>Check camera<//></div>
      ${profileOptions?.length > 1 && html`<${SelectField} label="Stream" options=${profileOptions} value=${preview.profile} onChange=${selectProfile} />`}
      ${preview && html`<${CameraPreview} key=${preview.id} preview=${preview} hasCameraViews=${hasCameraViews} reloadSite=${reloadSite} />`}
    </section>`;
}
