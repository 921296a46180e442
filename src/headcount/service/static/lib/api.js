// The HTTP client. The token is kept in the tab's session storage, never in a cookie.

import { createStore } from "./store.js";

const TOKEN_KEY = "token";
const NO_RESPONSE_MESSAGE = "The service did not answer. Check that it is running, then try again.";
const GATEWAY_STATUSES = [502, 504];
const VALIDATION_PREFIX_PATTERN = /(?<=^|; )body(: |\.)|Value error, /g;

/** `{canWrite, hasToken}` once the service has granted read access, otherwise null. */
export const sessionStore = createStore(null);

/** `{needsWriteAccess, resolve, promise}` while the sign-in dialog is open, otherwise null. */
export const signInRequestStore = createStore(null);

/** `message` is written for users. `status` is 0 if there was no response; `body` is its JSON. */
export class ApiError extends Error {
  constructor(message, status, body) {
    super(message);
    Object.assign(this, { status, body });
  }
}

export const getRoomPath = (room) => `api/rooms/${encodeURIComponent(room.name)}`;

const getToken = () => sessionStorage.getItem(TOKEN_KEY) ?? "";

/** Returns the token in `text`, which may be a whole sign-in link. Headers allow only ASCII. */
export const parseToken = (text) => text.split("#token=").at(-1).replace(/[^!-~]/g, "");

/** Capitalizes and terminates `text`, unless it starts with a file name or an identifier. */
export function formatSentence(text) {
  const capitalizedText = text.replace(/^[a-z](?=[a-z']* )/, (letter) => letter.toUpperCase());
  return /[.!?]$/.test(text) ? capitalizedText : `${capitalizedText}.`;
}

async function createApiError(response, isJsonRequest = false) {
  const body = await response.json().catch(() => ({}));
  const { detail } = body;
  let message = `The service failed with error ${response.status}. Its log has the cause.`;
  if (typeof detail === "string") {
    message = formatSentence(isJsonRequest ? detail.replace(VALIDATION_PREFIX_PATTERN, "") : detail);
  } else if (GATEWAY_STATUSES.includes(response.status)) {
    message = NO_RESPONSE_MESSAGE;
  }
  return new ApiError(message, response.status, body);
}

async function fetchWithToken(path, token, { method, json, body, headers, signal }) {
  const allHeaders = new Headers(headers);
  if (token) allHeaders.set("Authorization", `Bearer ${token}`);
  if (json !== undefined) allHeaders.set("Content-Type", "application/json");
  try {
    return await fetch(path, { method, body: body ?? JSON.stringify(json), headers: allHeaders, signal });
  } catch (error) {
    throw signal?.aborted ? error : new ApiError(NO_RESPONSE_MESSAGE, 0);
  }
}

/** Opens the sign-in dialog. Resolves to whether the user signed in. */
export function requestSignIn(needsWriteAccess = true) {
  if (!signInRequestStore.get()) {
    const request = { needsWriteAccess };
    request.promise = new Promise((resolve) => {
      request.resolve = resolve;
    }).finally(() => signInRequestStore.set(null));
    signInRequestStore.set(request);
  }
  return signInRequestStore.get().promise;
}

/**
 * Returns the successful `Response`, or throws an `ApiError`.
 *
 * `options` are `method`, `json` or `body`, `headers` and `signal`. If the token is missing or
 * insufficient, the user is asked for one and the request is repeated, unless `isBackground`.
 */
export async function sendRequest(path, options = {}) {
  const response = await fetchWithToken(path, getToken(), options);
  if (response.ok) return response;
  if (!response.headers.has("WWW-Authenticate")) throw await createApiError(response, options.json !== undefined);
  const needsWriteAccess = response.status === 403;
  if (needsWriteAccess) sessionStore.set({ canWrite: false, hasToken: Boolean(getToken()) });
  if (!options.isBackground && (await requestSignIn(needsWriteAccess))) return sendRequest(path, options);
  throw new ApiError(`Sign in ${needsWriteAccess ? "with the change token " : ""}to do this.`, response.status);
}

async function readBody(bodyPromise, signal) {
  try {
    return await bodyPromise;
  } catch (error) {
    throw signal?.aborted ? error : new ApiError(NO_RESPONSE_MESSAGE, 0);
  }
}

export const readJson = (response, signal) => readBody(response.json(), signal);

/** Like `sendRequest`, but returns the parsed body, which is null for status 204. */
export async function fetchJson(path, options = {}) {
  const response = await sendRequest(path, options);
  return response.status === 204 ? null : readJson(response, options.signal);
}

export async function fetchBlob(path, options = {}) {
  return readBody((await sendRequest(path, options)).blob(), options.signal);
}

/** Stores `token` if it grants the requested access. Otherwise throws, and keeps the old token. */
export async function signIn(token, needsWriteAccess = false) {
  const response = await fetchWithToken("api/session", token, {});
  if (!response.ok && response.status !== 401) throw await createApiError(response);
  const { access } = response.ok ? await readJson(response) : {};
  // A service that anyone may read reports a wrong token as anonymous access.
  if (!access || (access === "anonymous" && (token || needsWriteAccess))) {
    throw new ApiError("That token is not right.", 401);
  }
  const canWrite = access === "write";
  if (needsWriteAccess && !canWrite) throw new ApiError("That is the read token. Changes need the change token.", 403);
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
  sessionStore.set({ canWrite, hasToken: Boolean(token) });
}

/** Signs in with the stored token, or anonymously if that is no longer valid. */
export async function resumeSession() {
  try {
    await signIn(getToken());
  } catch (error) {
    if (error.status !== 401 || !getToken()) throw error;
    await signIn("");
  }
}

/** Reloads the page, so that nothing that the token gave access to stays in memory. */
export function signOut() {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
}
