// Inline notices, and the banner that stays in view until its error is dismissed.

import { html } from "../lib/preact.js";
import { createStore, useStore } from "../lib/store.js";

const errorMessageStore = createStore(null);

/** Shows an `Error` or a string in the banner. */
export const showError = (error) => errorMessageStore.set(error.message ?? error);

export const clearError = () => errorMessageStore.set(null);

export function ErrorBanner() {
  const message = useStore(errorMessageStore);
  if (!message) return null;
  return html`
    <div class="error-banner" role="alert">
      <p>${message}</p>
      <button type="button" onClick=${clearError}>Dismiss</button>
    </div>`;
}

/** `severity` is "info", "warning" or "error". Renders nothing without children. */
export function Notice({ severity = "warning", children }) {
  if (!children) return null;
  return html`<div class="notice ${severity}" role=${severity === "error" ? "alert" : "status"}>${children}</div>`;
}
