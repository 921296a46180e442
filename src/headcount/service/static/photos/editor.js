// The viewer of one item, with the tools that correct its points and outline a measurement.

import { Button, SegmentedControl } from "../components/controls.js";
import { showError } from "../components/messages.js";
import { Viewer } from "../components/viewer.js";
import { useWindowEvent } from "../lib/hooks.js";
import { html, useEffect, useMemo, useState } from "../lib/preact.js";
import { listPoints } from "./corrections.js";
import { loadImage } from "./jobs.js";
import { GROUND_POINT_NAMES } from "./measurement.js";
import { createPointPainter, createSpacingEstimator } from "./point-layer.js";
import { createToolHandlers, TOOLS } from "./tools.js";
import { redoEdit, undoEdit } from "./workspace.js";

const formatPolygon = (vertices, view) => vertices.map(view.toScreen).join(" ");

function useImage(url) {
  const [image, setImage] = useState(null);
  useEffect(() => {
    if (!url) return setImage(null);
    let isCurrent = true;
    loadImage(url).then((loadedImage) => isCurrent && setImage(loadedImage), showError);
    return () => {
      isCurrent = false;
    };
  }, [url]);
  return image;
}

function createSeamPath(seams) {
  const path = new Path2D();
  for (const seam of seams) path.addPath(new Path2D(`M${seam.join(" ")}Z`));
  return path;
}

function paintSeams(context, { scale }, path) {
  for (const [strokeStyle, widthPx] of [["rgb(0 0 0 / 55%)", 3.5], ["#ff50ff", 1.5]]) {
    Object.assign(context, { strokeStyle, lineWidth: widthPx / scale, lineJoin: "round" }).stroke(path);
  }
}

function renderMeasurement({ method, vertices }, view) {
  const renderVertex = ([x, y], index) => html`
    <circle cx=${x} cy=${y} r=${method === "ground" ? 11 : 6} />
    ${method === "ground" && html`<text x=${x} y=${y}>${GROUND_POINT_NAMES[index]}</text>`}`;
  return html`
    <g class="measurement-outline">
      <polygon points=${formatPolygon(vertices, view)} />
      ${vertices.map(view.toScreen).map(renderVertex)}
    </g>`;
}

function renderDrag({ point, start, end }, view) {
  if (point) {
    const [x, y] = view.toScreen(end);
    return html`<g class="dragged-point"><circle cx=${x} cy=${y} r="26" /><circle cx=${x} cy=${y} r="5" /></g>`;
  }
  const corners = [start, [end[0], start[1]], end, [start[0], end[1]]];
  return html`<polygon class="erased-region" points=${formatPolygon(corners, view)} />`;
}

function useShortcuts(itemId, onToolChange, togglePoints) {
  useWindowEvent("keydown", (event) => {
    if (event.altKey || event.target.closest("input:not([type=checkbox]), textarea, select, dialog")) return;
    const [key, hasModifier] = [event.key.toLowerCase(), event.ctrlKey || event.metaKey];
    const tool = TOOLS.find((candidate) => candidate.shortcut === key);
    if (hasModifier && key === "z") (event.shiftKey ? redoEdit : undoEdit)(itemId);
    else if (!hasModifier && tool) onToolChange(tool.value);
    else if (!hasModifier && key === "h") togglePoints();
    else return;
    event.preventDefault();
  });
}

/** `tool` is a value of `TOOLS`, or "measure". `densityLayerUrl` is drawn below the points. */
export function Editor({ item, tool, onToolChange, densityLayerUrl }) {
  const { width, height, points: modelPositions, mosaic } = item.result;
  const { corrections, measurement } = item.edits;
  const [image, densityLayer] = [useImage(item.previewUrl), useImage(densityLayerUrl)];
  const [arePointsVisible, setArePointsVisible] = useState(true);
  const [drag, setDrag] = useState(null); // `{start, end}`, and `point` if one is being moved
  const points = useMemo(() => listPoints(modelPositions, corrections), [corrections]);
  const staticPoints = useMemo(() => points.filter((point) => point !== drag?.point), [points, drag?.point]);
  const paintPoints = useMemo(() => createPointPainter(createSpacingEstimator(modelPositions, width, height)), []);
  const seamPath = useMemo(() => mosaic && createSeamPath(mosaic.seams), []);
  const togglePoints = () => setArePointsVisible(!arePointsVisible);
  useShortcuts(item.id, onToolChange, togglePoints);
  useEffect(() => setArePointsVisible(true), [item.edits]); // an edit must be visible

  function paint(context, view) {
    if (!arePointsVisible) return;
    if (densityLayer) context.drawImage(densityLayer, 0, 0, width, height);
    if (seamPath) paintSeams(context, view, seamPath);
    paintPoints(context, view, staticPoints);
  }
  const renderOverlay = (view) => [measurement.method !== "none" && renderMeasurement(measurement, view), drag && renderDrag(drag, view)];
  const hint = TOOLS.find((candidate) => candidate.value === tool)?.hint ?? "Tap to set a corner, and drag a corner to move it.";
  return html`
    <div class="photo-editor">
      <div class="row space-between">
        <${SegmentedControl} label="Tool" options=${TOOLS} value=${tool} onChange=${onToolChange} />
        <div class="row">
          <${Button} disabled=${item.past.length === 0} onClick=${() => undoEdit(item.id)}>Undo<//>
          <${Button} disabled=${item.future.length === 0} onClick=${() => redoEdit(item.id)}>Redo<//>
          <${Button} onClick=${togglePoints}>${arePointsVisible ? "Hide dots" : "Show dots"}<//>
        </div>
      </div>
      <${Viewer} image=${image} width=${width} height=${height} label="${item.name}, with a dot on each head"
        paint=${paint} renderOverlay=${renderOverlay} ...${createToolHandlers(tool, item, points, setDrag)} />
      <p class="muted tool-hint">${hint}</p>
    </div>`;
}
