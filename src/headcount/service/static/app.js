// The application shell: session, navigation and the current route's page.

import { ConfirmationDialog } from "./components/dialog.js";
import { clearError, ErrorBanner, Notice, showError } from "./components/messages.js";
import { SessionButton, SignInDialog, SignInPage } from "./components/sign-in.js";
import { parseToken, resumeSession, sessionStore, signIn } from "./lib/api.js";
import { isConnectedStore, roomsStore, subscribeToRooms } from "./lib/live-rooms.js";
import { html, render, useEffect, useErrorBoundary, useRef } from "./lib/preact.js";
import { matchRoute, pathStore, startRouter } from "./lib/router.js";
import { createStore, useStore } from "./lib/store.js";
import { routes as photoRoutes } from "./photos/routes.js";
import { routes as roomRoutes } from "./rooms/routes.js";
import { routes as setupRoutes } from "./setup/routes.js";

const RETRY_DELAY_MS = 2000;
const ROUTES = [...roomRoutes, ...photoRoutes, ...setupRoutes];

const startupErrorStore = createStore(null);

function NotFoundPage() {
  return html`
    <section class="card narrow">
      <h1>There is no such page</h1>
      <p><a href="#/">Show all rooms</a></p>
    </section>`;
}

function RoutePage({ match, rooms }) {
  const [error] = useErrorBoundary(reportError);
  if (error) return html`<${Notice} severity="error">This page could not be displayed. Reload it to try again.<//>`;
  return match ? html`<${match.route.component} rooms=${rooms} params=${match.params} />` : html`<${NotFoundPage} />`;
}

function Navigation({ currentSection }) {
  const renderLink = (route) => html`
    <a key=${route.path} href="#${route.path}" aria-current=${route.section === currentSection ? "page" : undefined}>
      ${route.navigationLabel}
    </a>`;
  return html`<nav aria-label="Sections">${ROUTES.filter((route) => route.navigationLabel).map(renderLink)}</nav>`;
}

function App() {
  const [session, rooms, path] = [useStore(sessionStore), useStore(roomsStore), useStore(pathStore)];
  const [isConnected, startupError] = [useStore(isConnectedStore), useStore(startupErrorStore)];
  const mainRef = useRef();
  const match = matchRoute(ROUTES, path);

  useEffect(() => {
    if (session) subscribeToRooms();
  }, [Boolean(session)]);
  // Do what a browser does after loading a document.
  useEffect(
    () =>
      pathStore.subscribe(() => {
        clearError();
        scrollTo(0, 0);
        mainRef.current.focus({ preventScroll: true });
      }),
    [],
  );

  let content = html`<p class="muted" role="status">Loading…</p>`;
  if (rooms) content = html`<${RoutePage} key=${path} match=${match} rooms=${rooms} />`;
  else if (!session && startupError?.status === 401) content = html`<${SignInPage} />`;
  else if (!session && startupError) content = html`<${Notice} severity="error">${startupError.message}<//>`;
  const header = html`
    <header class="app-header">
      <a class="brand" href="#/"><img src="icon.svg" alt="" width="26" height="26" />headcount</a>
      ${rooms && html`<${Navigation} currentSection=${match?.route.section} />`}
      <${SessionButton} />
    </header>`;
  return html`
    ${!match?.route.isFullScreen && header}
    ${!isConnected && html`<p id="offline" class="notice error" role="alert">No answer from the service. Trying again.</p>`}
    <main ref=${mainRef} tabindex="-1">${content}</main>
    <${ErrorBanner} />
    <${ConfirmationDialog} />
    <${SignInDialog} />`;
}

async function signInWithLink(token) {
  try {
    await signIn(parseToken(token));
  } catch (error) {
    if (error.status !== 401) throw error;
    showError("This sign-in link is not valid. Use the one that the service printed last.");
  }
}

async function startSession(linkToken) {
  try {
    if (linkToken) await signInWithLink(linkToken);
    if (!sessionStore.get()) await resumeSession();
  } catch (error) {
    startupErrorStore.set(error);
    if (error.status !== 401) setTimeout(() => startSession(linkToken), RETRY_DELAY_MS);
  }
}

startSession(startRouter(startSession));
render(html`<${App} />`, document.getElementById("app"));
