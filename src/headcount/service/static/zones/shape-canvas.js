// Draws and edits shapes on the camera's view.

import { Viewer } from "../components/viewer.js";
import { clamp, computeDistance } from "../components/viewport.js";
import { html } from "../lib/preact.js";
import { computeCentroid, computeSegmentDistance, findNearest, isInsidePolygon, listEdgeHandles, listEdges } from "./geometry.js";
import { isComplete, isLine } from "./shapes.js";

const PADDING_PX = 12; // keeps the handles on the image's border reachable
const SNAP_DISTANCE_PX = 6;
const DOUBLE_CLICK_DISTANCE_PX = 3;
const ARROW_LABEL_DISTANCE_PX = 48;

/** The arrow is normal to the longest segment. "In" is to the right of the line's direction. */
function DirectionArrow({ points, name }) {
  const [segment] = listEdges(points, false).sort((a, b) => computeDistance(...b) - computeDistance(...a));
  const [[x1, y1], [x2, y2]] = segment;
  const [x, y] = computeCentroid(segment);
  const angle = Math.atan2(y2 - y1, x2 - x1);
  const [normalX, normalY] = [-Math.sin(angle), Math.cos(angle)];
  const nameAnchor = Math.abs(normalX) < 0.5 ? "middle" : normalX > 0 ? "end" : "start";
  return html`
    <path class="direction-arrow" d="M0,8v24m-7,-8l7,8l7,-8" transform="translate(${x} ${y}) rotate(${(180 * angle) / Math.PI})" />
    <text x=${x + ARROW_LABEL_DISTANCE_PX * normalX} y=${y + ARROW_LABEL_DISTANCE_PX * normalY} text-anchor="middle">in</text>
    <text x=${x - 18 * normalX} y=${y - 18 * normalY} text-anchor=${nameAnchor}>${name}</text>`;
}

function ShapeOverlay({ shape, points, isDrawing, isSelected, selectedVertexIndex }) {
  const isClosed = !isLine(shape) && !isDrawing;
  const [labelX, labelY] = computeCentroid(points);
  const renderVertex = ([x, y], index) => {
    const isHighlighted = isSelected && (isDrawing ? index === 0 : index === selectedVertexIndex);
    return html`<circle class="vertex ${isHighlighted ? "highlighted" : ""}" cx=${x} cy=${y} r=${isSelected ? 6 : 4} />`;
  };
  const renderEdgeHandle = ({ point: [x, y] }) => html`<circle class="edge-handle" cx=${x} cy=${y} r="4.5" />`;
  const label = isLine(shape)
    ? html`<${DirectionArrow} points=${points} name=${shape.name} />`
    : html`<text x=${labelX} y=${labelY} text-anchor="middle">${shape.name}</text>`;
  return html`
    <g class="shape shape-${shape.kind} ${isSelected ? "selected" : ""}">
      <${isClosed ? "polygon" : "polyline"} points=${points.join(" ")} />
      <g>${isComplete(shape) && !isDrawing && label}</g>
      <g>${isSelected && !isDrawing && listEdgeHandles(points, isClosed).map(renderEdgeHandle)}</g>
      <g>${points.map(renderVertex)}</g>
    </g>`;
}

/** `editor` is the result of `useShapeEditor`. */
export function ShapeCanvas({ image, label, editor }) {
  const { shapes, drawingShape, selectedShape, selectedVertexIndex } = editor;
  const imageSize = [image.width, image.height];
  const getScreenPoints = (shape, view) => shape.vertices.map((vertex) => view.toScreen(vertex.map((value, axis) => value * imageSize[axis])));

  /** Normalizes `point`, and snaps it to the border, so that no head fits between the two. */
  function convertToVertex(point, view) {
    return point.map((value, axis) => {
      const [fraction, snapFraction] = [value, SNAP_DISTANCE_PX / view.scale].map((length) => length / imageSize[axis]);
      const snappedFraction = Math.abs(fraction - Math.round(fraction)) < snapFraction ? Math.round(fraction) : fraction;
      return Number(clamp(snappedFraction, 0, 1).toFixed(4));
    });
  }

  /** Returns the vertex or edge handle at `point`, as `{shape, index, point, isEdge}`. */
  function findHandle(point, { view, hitRadius }) {
    const listVertices = (shape) => getScreenPoints(shape, view).map((screenPoint, index) => ({ shape, index, point: screenPoint }));
    const listEdgesOf = (shape) => listEdgeHandles(getScreenPoints(shape, view), !isLine(shape)).map((handle) => ({ ...handle, shape, isEdge: true }));
    const findAmong = (handles) => findNearest(handles, view.toScreen(point), hitRadius * view.scale);
    if (drawingShape) return findAmong(listVertices(drawingShape));
    const selectedHandles = selectedShape ? [...listVertices(selectedShape), ...listEdgesOf(selectedShape)] : [];
    return findAmong(selectedHandles) ?? findAmong(shapes.flatMap(listVertices));
  }

  function findShape(point, { view, hitRadius }) {
    const target = view.toScreen(point);
    const isNearEdge = (shape) =>
      listEdges(getScreenPoints(shape, view), !isLine(shape)).some((edge) => computeSegmentDistance(target, edge) <= hitRadius * view.scale);
    return shapes.find(isNearEdge) ?? shapes.findLast((shape) => !isLine(shape) && isInsidePolygon(target, getScreenPoints(shape, view)));
  }

  function extendDrawing(point, { view, hitRadius }) {
    const target = view.toScreen(point);
    const points = getScreenPoints(drawingShape, view);
    const isRepeated = points.length > 0 && computeDistance(points.at(-1), target) <= DOUBLE_CLICK_DISTANCE_PX;
    if (isComplete(drawingShape)) {
      // The radius shrinks with the shape, so that a small one can still get another corner.
      const closingRadius = Math.min(hitRadius * view.scale, ...points.slice(1).map((other) => computeDistance(other, points[0]) / 2));
      if (isRepeated || computeDistance(points[0], target) <= closingRadius) return editor.finishDrawing();
    }
    if (isRepeated) return;
    const vertices = [...drawingShape.vertices, convertToVertex(point, view)];
    editor.updateShape(drawingShape.id, { vertices }, { isFinished: isLine(drawingShape) && vertices.length >= 2 });
  }

  /** Returns the shape's vertices with `vertex` in place of `handle`. */
  const replaceHandle = ({ shape, index, isEdge }, vertex) => shape.vertices.toSpliced(index, isEdge ? 0 : 1, vertex);

  function handleTap(point, pointer) {
    if (drawingShape) return extendDrawing(point, pointer);
    const handle = findHandle(point, pointer);
    if (!handle) return editor.select(findShape(point, pointer)?.id);
    const { view } = pointer;
    if (handle.isEdge) editor.updateShape(handle.shape.id, { vertices: replaceHandle(handle, convertToVertex(view.toImage(handle.point), view)) });
    editor.select(handle.shape.id, handle.index);
  }

  /** Dragging out a new shape gives a straight line or a rectangle. */
  function startShapeDrag(startPoint, view) {
    const [x1, y1] = convertToVertex(startPoint, view);
    const mergeKey = {};
    function onMove(point) {
      const [x2, y2] = convertToVertex(point, view);
      const vertices = isLine(drawingShape) ? [[x1, y1], [x2, y2]] : [[x1, y1], [x2, y1], [x2, y2], [x1, y2]];
      editor.updateShape(drawingShape.id, { vertices }, { mergeKey, isFinished: true });
    }
    return { onMove };
  }

  function handleDragStart(startPoint, pointer) {
    const { view } = pointer;
    if (drawingShape?.vertices.length === 0) return startShapeDrag(startPoint, view);
    const handle = findHandle(startPoint, pointer);
    if (!handle) return null;
    const grabOffset = view.toImage(handle.point).map((value, axis) => value - startPoint[axis]);
    const mergeKey = {};
    editor.select(handle.shape.id, handle.index);
    function onMove(point) {
      const vertex = convertToVertex(point.map((value, axis) => value + grabOffset[axis]), view);
      editor.updateShape(handle.shape.id, { vertices: replaceHandle(handle, vertex) }, { mergeKey });
    }
    return { onMove };
  }

  function handleDelete(point, pointer) {
    const handle = findHandle(point, pointer);
    if (handle && !handle.isEdge) editor.removeVertex(handle.shape, handle.index);
    else if (pointer.type === "keyboard" && selectedVertexIndex !== null) editor.removeVertex(selectedShape, selectedVertexIndex);
  }

  const renderOverlay = (view) =>
    shapes.map((shape) => html`
      <${ShapeOverlay} key=${shape.id} shape=${shape} points=${getScreenPoints(shape, view)} isDrawing=${shape === drawingShape}
        isSelected=${shape === selectedShape} selectedVertexIndex=${selectedVertexIndex} />`);
  return html`
    <${Viewer} image=${image} width=${image.width} height=${image.height} label=${label} padding=${PADDING_PX}
      renderOverlay=${renderOverlay} onTap=${handleTap} onDragStart=${handleDragStart} onDelete=${handleDelete} />`;
}
