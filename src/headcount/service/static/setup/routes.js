import { RoomPage } from "./room-page.js";
import { SitePage } from "./site-page.js";

export const routes = [
  { path: "/setup", component: SitePage, section: "setup", navigationLabel: "Set-up" },
  { path: "/setup/new", component: RoomPage, section: "setup" },
  { path: "/setup/rooms/:name", component: RoomPage, section: "setup" },
];
