// The names and settings of the shapes, beside the camera's view.

import { Button, NumberField, TextField } from "../components/controls.js";
import { formatNumber, formatPeople } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { isLine, SHAPE_KINDS } from "./shapes.js";

/** Returns what the service counts for the saved shape of this name, for checking it on site. */
function describeLiveValue(shape, room) {
  const line = isLine(shape) && Object.hasOwn(room.lines, shape.name) && room.lines[shape.name];
  if (line) return `Today ${formatNumber(line.in_today)} in, ${formatNumber(line.out_today)} out`;
  const count = shape.kind === "zones" && room.zones[shape.name];
  return Number.isInteger(count) ? `${formatPeople(count)} now` : "";
}

function ShapeCard({ shape, room, editor }) {
  const editField = (field, changes) => editor.updateShape(shape.id, changes, { mergeKey: `${shape.id} ${field}` });
  const bindProperty = (key) => ({
    value: shape.properties[key],
    onChange: (value) => editField(key, { properties: { ...shape.properties, [key]: value } }),
  });
  const selectShape = () => shape !== editor.selectedShape && editor.select(shape.id);
  const reverseLine = () => editor.updateShape(shape.id, { vertices: shape.vertices.toReversed() });
  const zoneFields = html`
    <div class="field-row">
      <${NumberField} label="Capacity" ...${bindProperty("capacity")} min="1" step="1" inputmode="numeric" placeholder="Optional" />
      <${NumberField} label="Area in m²" ...${bindProperty("area_m2")} min="0" step="any" placeholder="Optional" />
    </div>`;
  return html`
    <section class="card shape-card shape-${shape.kind} ${shape === editor.selectedShape ? "selected" : ""}"
      onClick=${selectShape} onfocusin=${selectShape}>
      <div class="row space-between">
        <h2>${SHAPE_KINDS[shape.kind].label}</h2>
        <span class="muted">${describeLiveValue(shape, room)}</span>
      </div>
      <${TextField} label="Name" value=${shape.name} onChange=${(name) => editField("name", { name })} />
      ${shape.kind === "zones" && zoneFields}
      <div class="row">
        ${isLine(shape) && html`<${Button} onClick=${reverseLine}>Swap in and out<//>`}
        <${Button} variant="danger" onClick=${() => editor.removeShape(shape.id)}>Remove<//>
      </div>
    </section>`;
}

export function ShapeList({ room, editor }) {
  return html`
    <div class="stack">
      ${editor.shapes.map((shape) => html`<${ShapeCard} key=${shape.id} shape=${shape} room=${room} editor=${editor} />`)}
      <details class="card shape-help" open=${editor.shapes.length === 0}>
        <summary>What to draw</summary>
        <p>Draw where heads appear, not on the floor.</p>
        <p>A <b>line</b> counts the people who cross it. Its arrow points in.</p>
        <p>A <b>zone</b> has its own count and waiting time. Once there is a zone, nobody outside the zones counts.</p>
        <p>Nobody in a <b>mask</b> counts. Use one for a poster, a screen or a window.</p>
      </details>
    </div>`;
}
