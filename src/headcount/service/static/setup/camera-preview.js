// The live, blurred view of a camera that is not saved yet, or the reason that there is none.

import { Button } from "../components/controls.js";
import { Notice } from "../components/messages.js";
import { fetchJson, formatSentence } from "../lib/api.js";
import { formatPeople } from "../lib/format.js";
import { usePolling } from "../lib/hooks.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { formatCameraForm } from "./room-draft.js";
import { setCameraViews } from "./site-loader.js";

const POLL_INTERVAL_SECONDS = 0.5;
const ADVICE_BY_CAUSE = [
  [/refused/i, "Nothing answers on that port. Check the address, and that streaming is turned on in the camera."],
  [/not found|bad request/i, "The camera answered, but has no stream at that path. Its manual lists the paths, or enter only its IP address."],
  [/did not respond|timed out|unreachable|no route|resolve/i, "Check the address, and that the camera is on and connected to this network."],
  [/certificate/i, "If you trust this network, turn off “Verify the camera's certificate”."],
];

function describeFailure(message) {
  const advice = ADVICE_BY_CAUSE.find(([pattern]) => pattern.test(message))?.[1] ?? "";
  return `${formatSentence(message.replace(/; set ca_file.*/, ""))} ${advice}`;
}

function deletePreview(id) {
  // If this fails, the service stops the preview when it is no longer polled.
  fetchJson(`api/setup/previews/${id}`, { method: "DELETE", isBackground: true }).catch(() => null);
}

/** `preview` is null, `{}` while it starts, `{error}`, or the service's `{id, profiles, profile}`. */
export function usePreview(roomName) {
  const [preview, setPreview] = useState(null);
  const requestCountRef = useRef(0);
  useEffect(() => preview?.id && (() => deletePreview(preview.id)), [preview?.id]);
  function stopPreview() {
    requestCountRef.current += 1;
    setPreview(null);
  }
  async function startPreview(camera) {
    const requestCount = ++requestCountRef.current;
    const query = new URLSearchParams(roomName ? { room: roomName } : {});
    setPreview({});
    const request = fetchJson(`api/setup/previews?${query}`, { method: "POST", json: formatCameraForm(camera) });
    const result = await request.catch((error) => ({ error }));
    if (requestCount === requestCountRef.current) setPreview(result);
    else if (result.id) deletePreview(result.id);
  }
  return { preview, startPreview, stopPreview };
}

export function CameraPreview({ preview, hasCameraViews, reloadSite }) {
  const loadState = (options) => (preview.id ? fetchJson(`api/setup/previews/${preview.id}`, options) : null);
  const { data: state, error } = usePolling(loadState, POLL_INTERVAL_SECONDS, []);
  const containerRef = useRef();
  const failure = error ? "The check has ended. Press “Check camera” to repeat it." : (preview.error?.message ?? state?.problem);
  const scrollIntoView = () => containerRef.current.scrollIntoView({ block: "nearest" });
  const hasScrolledRef = useRef(false);
  function handleImageLoad() {
    if (!hasScrolledRef.current) scrollIntoView();
    hasScrolledRef.current = true;
  }
  useLayoutEffect(() => {
    if (!hasScrolledRef.current && !error) scrollIntoView();
  }, [Boolean(failure)]);

  const isCounting = !failure && state && !state.is_starting;
  const viewsNotice = html`
    <div class="row">
      <span class="muted">Camera views are off, so there is no picture.</span>
      <${Button} onClick=${() => setCameraViews(true).then(reloadSite)}>Turn on camera views<//>
    </div>`;
  return html`
    <div class="stack camera-preview" ref=${containerRef}>
      ${!error && state?.image && html`<img src=${state.image} onLoad=${handleImageLoad} alt="The camera's view, blurred, with a dot on each head" />`}
      <${Notice} severity="error">${failure && describeFailure(failure)}<//>
      ${!failure && html`<p role="status">${isCounting ? `The camera works. It sees ${formatPeople(state.heads)}.` : "Connecting to the camera…"}</p>`}
      ${isCounting && !hasCameraViews && viewsNotice}
    </div>`;
}
