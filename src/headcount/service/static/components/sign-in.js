// The token form: as a page before anything can be read, and as a dialog afterwards.

import { parseToken, requestSignIn, sessionStore, signIn, signInRequestStore, signOut } from "../lib/api.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { confirmDiscardChanges } from "../lib/router.js";
import { useStore } from "../lib/store.js";
import { Button, Form, TextField } from "./controls.js";
import { Dialog } from "./dialog.js";
import { clearError } from "./messages.js";

const READ_HINT = "Enter the read token or the change token of this service.";
const WRITE_HINT =
  "Changes and camera views need the change token. You can also paste the sign-in link that the service printed when it started.";

function SignInForm({ needsWriteAccess, onSuccess, onCancel }) {
  const [text, setText] = useState("");
  async function submitToken() {
    await signIn(parseToken(text), needsWriteAccess);
    clearError();
    onSuccess?.();
  }
  return html`
    <${Form} onSubmit=${submitToken} submitLabel="Sign in" onCancel=${onCancel}>
      <${TextField} label="Token" hint=${needsWriteAccess ? WRITE_HINT : READ_HINT} value=${text} onChange=${setText}
        type="password" autocomplete="current-password" required />
    <//>`;
}

export function SignInPage() {
  const cardRef = useRef();
  useLayoutEffect(() => cardRef.current.querySelector("input").focus(), []);
  return html`<section class="card narrow" ref=${cardRef}><h1>Sign in</h1><${SignInForm} /></section>`;
}

/** Displays the pending `requestSignIn`. Rendered once, by the application. */
export function SignInDialog() {
  const request = useStore(signInRequestStore);
  if (!request) return null;
  const cancel = () => request.resolve(false);
  return html`
    <${Dialog} title=${request.needsWriteAccess ? "Sign in to make changes" : "Sign in again"} onClose=${cancel}>
      <${SignInForm} needsWriteAccess=${request.needsWriteAccess} onSuccess=${() => request.resolve(true)} onCancel=${cancel} />
    <//>`;
}

export function SessionButton() {
  const session = useStore(sessionStore);
  if (!session) return null;
  if (!session.hasToken) return html`<${Button} variant="quiet" onClick=${() => requestSignIn()}>Sign in<//>`;
  const confirmSignOut = async () => (await confirmDiscardChanges()) && signOut();
  return html`<${Button} variant="quiet" onClick=${confirmSignOut}>Sign out<//>`;
}
