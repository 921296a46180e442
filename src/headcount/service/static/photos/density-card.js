// People per m²: the measurement's form, and the density that the service computes from it.

import { Button, CheckboxField, NumberField, SegmentedControl } from "../components/controls.js";
import { Notice } from "../components/messages.js";
import { formatSentence } from "../lib/api.js";
import { formatNumber, formatPeople } from "../lib/format.js";
import { html, useEffect, useState } from "../lib/preact.js";
import { canAddVertex, GROUND_POINT_NAMES, isMeasurementComplete, listRequiredDistances, MIN_POLYGON_VERTEX_COUNT } from "./measurement.js";
import { requestDensity } from "./requests.js";
import { editItem } from "./workspace.js";

const DEBOUNCE_MS = 300;
const METHODS = [
  { value: "none", label: "Off" },
  { value: "area", label: "Area" },
  { value: "ground", label: "Ground points" },
];

const replaceParameterNames = (message) =>
  formatSentence(message.replace("camera_height_m", "the camera height").replace(/distances_m( =)?/, "the distances"));

/** Returns `{density, error, isStale}`. `isStale` says that they belong to earlier edits. */
export function useDensity(item) {
  const [state, setState] = useState({});
  const { edits } = item;
  const isComplete = isMeasurementComplete(edits.measurement);
  useEffect(() => {
    if (!isComplete) return setState({});
    const controller = new AbortController();
    const loadDensity = () =>
      requestDensity(item, controller.signal).then(
        (density) => setState({ density, edits }),
        (error) => controller.signal.aborted || setState({ error, edits }),
      );
    const timer = setTimeout(loadDensity, DEBOUNCE_MS);
    return () => {
      clearTimeout(timer);
      controller.abort();
    };
  }, [edits]);
  return isComplete ? { ...state, isStale: state.edits !== edits } : {};
}

function AreaFields({ measurement: { vertices, areaM2 }, setField }) {
  let instruction = "The whole image is measured. To measure a part, tap its corners, around the heads.";
  if (vertices.length > 0) instruction = "The heads inside the outline are measured.";
  if (vertices.length > 0 && vertices.length < MIN_POLYGON_VERTEX_COUNT) instruction = "Tap the next corner.";
  return html`
    <p class="muted">${instruction}</p>
    <${NumberField} label="Area (m²)" min="0" step="any" value=${areaM2} onChange=${(value) => setField("areaM2", value)} />`;
}

function GroundFields({ measurement, setField }) {
  const { vertices, distancesM, isRectangle, cameraHeightM } = measurement;
  const renderDistance = ({ name, value }, index) => html`
    <${NumberField} key=${name} label="${name} (m)" min="0" step="any" value=${value}
      onChange=${(distance) => setField("distancesM", Object.assign([...distancesM], { [index]: distance }), name)} />`;
  return html`
    <p class="muted">
      ${canAddVertex(measurement)
        ? `Tap four points on the ground, in order around an area that you can measure. Next: ${GROUND_POINT_NAMES[vertices.length]}.`
        : "Enter the distances on the ground."}
    </p>
    <${CheckboxField} label="The points form a rectangle" value=${isRectangle} onChange=${(value) => setField("isRectangle", value)} />
    <div class="field-row">${listRequiredDistances(measurement).map(renderDistance)}</div>
    <${NumberField} label="Camera height (m)" placeholder="Optional" min="0" step="any" value=${cameraHeightM}
      onChange=${(value) => setField("cameraHeightM", value)} />`;
}

function DensityResult({ density, isStale }) {
  const renderSwatch = (color) => html`<span class="swatch" style=${{ background: `rgb(${color.join(" ")})` }} />`;
  const renderBand = ({ label, color, count, min_per_m2: minPerM2 }) => html`
    <tr><th scope="row">${renderSwatch(color)}${formatNumber(minPerM2, 2)}+</th><td>${label}</td><td>${formatNumber(count)}</td></tr>`;
  return html`
    <div class="stack density-result" aria-busy=${isStale}>
      <p role="status">
        <strong>${formatNumber(density.mean_per_m2, 2)} per m²</strong>
        <span class="muted">${formatPeople(density.count)} on ${formatNumber(density.area_m2, 1)} m²</span>
      </p>
      <p>${renderSwatch(density.band.color)}On average: ${density.band.label}</p>
      ${density.bands && html`
        <p class="muted">
          Seen from a height of ${formatNumber(density.camera_height_m, 1)} m, the heads in the outline stand on less than its${" "}
          ground area. The colors extend past it, and peak at ${formatNumber(density.peak_per_m2, 1)} per m².
        </p>
        <${Notice}>${density.unmapped_count > 0 && `Not on the map, because too far from the four points: ${formatPeople(density.unmapped_count)}.`}<//>
        <table>
          <thead><tr><th scope="col">Per m²</th><th scope="col">Band</th><th scope="col">People</th></tr></thead>
          <tbody>${density.bands.map(renderBand)}</tbody>
        </table>`}
      <details class="muted"><summary>Source of the bands</summary>${density.bands_source}</details>
    </div>`;
}

export function DensityCard({ item, density, error, isStale, tool, onToolChange }) {
  const { measurement } = item.edits;
  const updateMeasurement = (changes, mergeKey) => editItem(item.id, "measurement", (previousValue) => ({ ...previousValue, ...changes }), mergeKey);
  const setField = (field, value, mergeKey = field) => updateMeasurement({ [field]: value }, mergeKey);
  function selectMethod(method) {
    if (method !== measurement.method) updateMeasurement({ method, vertices: [] });
    onToolChange(method === "none" ? "view" : "measure");
  }
  const Fields = { area: AreaFields, ground: GroundFields }[measurement.method];
  return html`
    <section class="card">
      <h2>People per m²</h2>
      <${SegmentedControl} label="Measure by" options=${METHODS} value=${measurement.method} onChange=${selectMethod} />
      ${Fields && html`
        <${Fields} measurement=${measurement} setField=${setField} />
        <div class="row">
          <${Button} isPressed=${tool === "measure"} onClick=${() => onToolChange("measure")}>Set corners<//>
          <${Button} disabled=${measurement.vertices.length === 0} onClick=${() => updateMeasurement({ vertices: [] })}>Clear corners<//>
        </div>`}
      <${Notice} severity="error">${error && replaceParameterNames(error.message)}<//>
      ${density && html`<${DensityResult} density=${density} isStale=${isStale} />`}
    </section>`;
}
