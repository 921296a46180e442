import { html } from "../lib/preact.js";

export const findRoom = (rooms, params) => rooms.find((room) => room.number === Number(params.roomId));

export function MissingRoomPage({ subject = "room" }) {
  return html`
    <section class="card narrow" role="alert">
      <h1>This ${subject} is gone</h1>
      <p>It was removed, or never existed. <a href="#/">Show all rooms</a></p>
    </section>`;
}
