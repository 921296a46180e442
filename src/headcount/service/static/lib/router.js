// Routing by URL fragment, with a confirmation before unsaved changes are discarded.

import { confirmAction } from "../components/dialog.js";
import { useLayoutEffect } from "./preact.js";
import { createStore } from "./store.js";

const unsavedChangeMarkers = new Set();
const getLocationPath = () => location.hash.slice(1) || "/";

/** The displayed path, such as "/room/1". */
export const pathStore = createStore("/");

/** Goes to `path` without a confirmation, so it can directly follow a save. */
export function navigate(path, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", `#${path}`);
  pathStore.set(path);
}

/** Returns the first of `routes` that matches `path`, with the values of its `:name` segments. */
export function matchRoute(routes, path) {
  for (const route of routes) {
    const match = path.match(`^${route.path.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`);
    if (match) return { route, params: { ...match.groups } };
  }
  return null;
}

/** While `hasUnsavedChanges`, leaving the page, reloading and signing out need a confirmation. */
export function useUnsavedChangesGuard(hasUnsavedChanges) {
  useLayoutEffect(() => {
    if (!hasUnsavedChanges) return undefined;
    const marker = {};
    unsavedChangeMarkers.add(marker);
    return () => unsavedChangeMarkers.delete(marker);
  }, [hasUnsavedChanges]);
}

/** Resolves to true if there are no unsaved changes, or the user agrees to discard them. */
export async function confirmDiscardChanges() {
  if (unsavedChangeMarkers.size === 0) return true;
  const isConfirmed = await confirmAction({
    title: "Discard unsaved changes?",
    message: "Your changes on this page have not been saved.",
    confirmLabel: "Discard",
    cancelLabel: "Keep editing",
  });
  if (isConfirmed) unsavedChangeMarkers.clear();
  return isConfirmed;
}

/** Removes the token from an address such as "#token=T" or "#/sign/1#token=T". Returns it, or null. */
function consumeLinkToken() {
  const [fragment, token] = location.hash.split("#token=");
  if (token) history.replaceState(null, "", fragment || `#${pathStore.get()}`);
  return token || null;
}

/** Returns the initial address's sign-in token, or null. Later ones are passed to `onLinkToken`. */
export function startRouter(onLinkToken) {
  addEventListener("hashchange", async () => {
    const token = consumeLinkToken();
    if (token) onLinkToken(token);
    if (getLocationPath() === pathStore.get()) return;
    if (unsavedChangeMarkers.size === 0) return pathStore.set(getLocationPath());
    // `hashchange` cannot be canceled, so the address is restored until the user confirms.
    history.pushState(null, "", `#${pathStore.get()}`);
    if (await confirmDiscardChanges()) history.back();
  });
  addEventListener("beforeunload", (event) => {
    if (unsavedChangeMarkers.size > 0) event.preventDefault();
  });
  const initialToken = consumeLinkToken();
  pathStore.set(getLocationPath());
  return initialToken;
}
