// Loads the site file's description, which every set-up screen needs.

import { Button } from "../components/controls.js";
import { Notice } from "../components/messages.js";
import { fetchJson } from "../lib/api.js";
import { html, useEffect, useState } from "../lib/preact.js";

export const getSetupRoomPath = (name) => `setup/rooms/${encodeURIComponent(name)}`;

/** Renders `renderSite(site, reloadSite)`. `reloadSite` resolves to the new description. */
export function SiteLoader({ renderSite }) {
  const [site, setSite] = useState(null);
  const [error, setError] = useState(null);
  async function reloadSite() {
    const latestSite = await fetchJson("api/setup");
    setSite(latestSite);
    return latestSite;
  }
  const loadSite = () => reloadSite().catch(setError);
  useEffect(() => {
    loadSite();
  }, []);

  if (site) return renderSite(site, reloadSite);
  if (!error) return html`<p class="muted" role="status">Loading…</p>`;
  return html`
    <h1>Set-up</h1>
    <${Notice} severity="error">${error.message}<//>
    <div class="row"><${Button} variant="primary" onClick=${loadSite}>Try again<//></div>`;
}

export function setCameraViews(enabled) {
  return fetchJson("api/setup/camera-views", { method: "PUT", json: { enabled } });
}

export function ReadOnlyNotice({ site }) {
  if (site.is_writable) return null;
  return html`
    <${Notice}>
      Changes cannot be saved, because the service may not write to <code>${site.site_file}</code>. Ask whoever installed it to allow that, or to edit the file.
    <//>`;
}
