// Modal dialogs. The native element traps the focus and closes on Escape.

import { html, useId, useLayoutEffect, useRef } from "../lib/preact.js";
import { createStore, useStore } from "../lib/store.js";
import { Button } from "./controls.js";

const confirmationStore = createStore(null);

/** Open for as long as it is rendered. `onClose` must stop rendering it. */
export function Dialog({ title, onClose, children }) {
  const dialogRef = useRef();
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = dialogRef.current;
    dialog.showModal();
    return () => {
      dialog.onclose = null;
      dialog.close(); // returns the focus to the element that opened the dialog
    };
  }, []);
  useLayoutEffect(() => {
    dialogRef.current.onclose = onClose;
  });
  return html`
    <dialog ref=${dialogRef} aria-labelledby=${titleId}>
      <div class="stack"><h2 id=${titleId}>${title}</h2>${children}</div>
    </dialog>`;
}

/** Resolves to whether the user confirmed a destructive action. */
export function confirmAction({ title, message, confirmLabel, cancelLabel = "Cancel" }) {
  confirmationStore.get()?.resolve(false);
  return new Promise((resolve) => confirmationStore.set({ title, message, confirmLabel, cancelLabel, resolve }));
}

/** Displays the pending `confirmAction`. Rendered once, by the application. */
export function ConfirmationDialog() {
  const confirmation = useStore(confirmationStore);
  if (!confirmation) return null;
  function close(isConfirmed) {
    confirmationStore.set(null);
    confirmation.resolve(isConfirmed);
  }
  return html`
    <${Dialog} title=${confirmation.title} onClose=${() => close(false)}>
      <p>${confirmation.message}</p>
      <div class="row">
        <${Button} onClick=${() => close(false)}>${confirmation.cancelLabel}<//>
        <${Button} variant="danger" onClick=${() => close(true)}>${confirmation.confirmLabel}<//>
      </div>
    <//>`;
}
