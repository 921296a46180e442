import { html } from "../lib/preact.js";
import { ZoneEditorPage } from "../zones/zone-editor-page.js";
import { findRoom, MissingRoomPage } from "./missing-room-page.js";
import { OverviewPage } from "./overview-page.js";
import { RoomPage } from "./room-page.js";
import { SignPage } from "./sign-page.js";

/** A path holds the room's number, not its name, so that an open page follows a rename. */
const requireRoom = (Page) => ({ rooms, params }) => {
  const room = findRoom(rooms, params);
  return room ? html`<${Page} room=${room} params=${params} />` : html`<${MissingRoomPage} />`;
};

export const routes = [
  { path: "/", component: OverviewPage, section: "rooms", navigationLabel: "Rooms" },
  { path: "/room/:roomId", component: requireRoom(RoomPage), section: "rooms" },
  { path: "/room/:roomId/:position", component: ZoneEditorPage, section: "rooms" },
  { path: "/sign/:roomId", component: requireRoom(SignPage), isFullScreen: true },
  { path: "/sign/:roomId/:zoneName", component: requireRoom(SignPage), isFullScreen: true },
];
