import { PhotoPage } from "./photo-page.js";

export const routes = [{ path: "/photo", component: PhotoPage, section: "photos", navigationLabel: "Count a photo" }];
