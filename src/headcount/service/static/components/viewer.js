// An image that pans and zooms by mouse, touch and keyboard, with layers and hooks for editors.

import { useElementSize } from "../lib/hooks.js";
import { html, useId, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { Button } from "./controls.js";
import { clamp, computeDistance, createView, FITTED_VIEWPORT } from "./viewport.js";

const ZOOM_STEP = 1.6;
const WHEEL_DELTA_SCALE = 400;
const CURSOR_STEP_PX = { normal: 12, fine: 1 };
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HIT_RADIUS_PX = { touch: 20, other: 10 };
const DRAG_THRESHOLD_PX = { touch: 8, other: 3 };

const computeMidpoint = (first, second) => first.map((value, axis) => (value + second[axis]) / 2);

/**
 * Displays `image` (any canvas image source, or null) in a coordinate space of `width` x `height`.
 *
 * - `paint(context, view)` draws on the canvas in image coordinates, at every render.
 * - `renderOverlay(view)` returns SVG content in screen coordinates.
 * - `onTap(point, pointer)` reports a press without movement.
 * - `onDragStart(point, pointer)` returns `{onMove(point), onEnd(point)}` to take a drag, or null to pan.
 * - `onDelete(point, pointer)` reports the Delete key or a right click.
 *
 * `point` is `[x, y]` in image coordinates and may lie outside the image. `pointer` is
 * `{type, hitRadius, view}`, with `hitRadius` in image coordinates. The arrow keys move a cursor,
 * at which Enter taps and Space starts or ends a drag, so an editor needs no keyboard code.
 */
export function Viewer({ image, width, height, label, padding = 0, paint, renderOverlay, onTap, onDragStart, onDelete }) {
  const [surfaceRef, surfaceSize] = useElementSize();
  const [viewport, setViewport] = useState(FITTED_VIEWPORT);
  const [cursor, setCursor] = useState(null); // in image coordinates, while the keyboard is in use
  const canvasRef = useRef();
  const gesture = useRef({ pointers: new Map(), startPoint: null, drag: null }).current;
  const helpId = useId();
  const screenSize = [surfaceSize.width, surfaceSize.height];
  const screenCenter = screenSize.map((size) => size / 2);
  const getView = (state) => createView(state, [width, height], screenSize, padding);
  const view = getView(viewport);

  const transformView = (fromPoint, toPoint, factor) =>
    setViewport((current) => getView(current).transform(fromPoint, toPoint, factor));
  const zoomAt = (point, factor) => transformView(point, point, factor);
  const describePointer = (type) => ({ type, view, hitRadius: (HIT_RADIUS_PX[type] ?? HIT_RADIUS_PX.other) / view.scale });

  useLayoutEffect(() => {
    const canvas = canvasRef.current;
    const context = canvas.getContext("2d");
    [canvas.width, canvas.height] = screenSize.map((size) => Math.round(size * devicePixelRatio));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(view.scale, 0, 0, view.scale, ...view.offset);
    if (image) context.drawImage(image, 0, 0, width, height);
    paint?.(context, view);
  });

  function getScreenPoint(event) {
    const bounds = surfaceRef.current.getBoundingClientRect();
    return [event.clientX - bounds.x, event.clientY - bounds.y];
  }

  function endDrag(imagePoint) {
    gesture.drag?.onEnd?.(imagePoint);
    gesture.drag = null;
  }

  function handlePointerDown(event) {
    if (event.button === 2) return onDelete?.(view.toImage(getScreenPoint(event)), describePointer(event.pointerType));
    const [previousPoint] = gesture.pointers.values();
    endDrag(previousPoint ? view.toImage(previousPoint) : cursor); // a second finger starts a pinch
    setCursor(null);
    surfaceRef.current.setPointerCapture(event.pointerId);
    gesture.pointers.set(event.pointerId, getScreenPoint(event));
    gesture.startPoint = gesture.pointers.size === 1 && event.button === 0 ? getScreenPoint(event) : null;
  }

  function handlePointerMove(event) {
    const previousPoint = gesture.pointers.get(event.pointerId);
    if (!previousPoint) return;
    const point = getScreenPoint(event);
    if (gesture.startPoint) {
      const threshold = DRAG_THRESHOLD_PX[event.pointerType] ?? DRAG_THRESHOLD_PX.other;
      if (computeDistance(gesture.startPoint, point) < threshold) return;
      gesture.drag = onDragStart?.(view.toImage(gesture.startPoint), describePointer(event.pointerType));
      gesture.startPoint = null;
    }
    const otherPoint = [...gesture.pointers.values()].find((candidate) => candidate !== previousPoint);
    gesture.pointers.set(event.pointerId, point);
    if (gesture.drag) {
      gesture.drag.onMove(view.toImage(point));
    } else if (otherPoint) {
      const factor = (computeDistance(point, otherPoint) || 1) / (computeDistance(previousPoint, otherPoint) || 1);
      transformView(computeMidpoint(previousPoint, otherPoint), computeMidpoint(point, otherPoint), factor);
    } else {
      transformView(previousPoint, point);
    }
  }

  function handlePointerEnd(event) {
    const lastPoint = gesture.pointers.get(event.pointerId);
    if (!gesture.pointers.delete(event.pointerId)) return;
    const isTap = gesture.startPoint && event.type === "pointerup";
    if (isTap) onTap?.(view.toImage(gesture.startPoint), describePointer(event.pointerType));
    gesture.startPoint = null;
    endDrag(view.toImage(lastPoint));
  }

  function handleWheel(event) {
    if (event.deltaY > 0 && view.zoom === 1 && !event.ctrlKey) return; // lets the page scroll
    event.preventDefault();
    zoomAt(getScreenPoint(event), Math.exp(-event.deltaY / WHEEL_DELTA_SCALE));
  }

  function moveCursor(point, direction, stepPx) {
    const imageSize = [width, height];
    const newPoint = point.map((value, axis) => clamp(value + (direction[axis] * stepPx) / view.scale, 0, imageSize[axis]));
    const screenPoint = view.toScreen(newPoint);
    transformView(screenPoint, screenPoint.map((value, axis) => clamp(value, 0.1 * screenSize[axis], 0.9 * screenSize[axis])));
    setCursor(newPoint);
    gesture.drag?.onMove(newPoint);
  }

  function handleKeyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { key } = event;
    const point = cursor ?? view.toImage(screenCenter);
    const pointer = describePointer("keyboard");
    if (key in ARROW_DIRECTIONS) moveCursor(point, ARROW_DIRECTIONS[key], CURSOR_STEP_PX[event.shiftKey ? "fine" : "normal"]);
    else if (key === "+" || key === "=") zoomAt(view.toScreen(point), ZOOM_STEP);
    else if (key === "-") zoomAt(view.toScreen(point), 1 / ZOOM_STEP);
    else if (key === "0") setViewport(FITTED_VIEWPORT);
    else if ((key === " " || key === "Enter") && gesture.drag) endDrag(point);
    else if (key === " ") gesture.drag = onDragStart?.(point, pointer);
    else if (key === "Enter") onTap?.(point, pointer);
    else if (key === "Delete" || key === "Backspace") onDelete?.(point, pointer);
    else return;
    event.preventDefault();
  }

  function handleFocus() {
    if (surfaceRef.current.matches(":focus-visible")) setCursor(view.toImage(screenCenter));
  }

  function handleBlur() {
    if (cursor) endDrag(cursor);
    setCursor(null);
  }

  return html`
    <div class="viewer">
      <div class="viewer-surface ${onTap ? "editable" : ""}" ref=${surfaceRef} style=${{ aspectRatio: `${width} / ${height}` }}
        tabindex="0" role="application" aria-label=${label} aria-describedby=${helpId}
        onPointerDown=${handlePointerDown} onPointerMove=${handlePointerMove}
        onPointerUp=${handlePointerEnd} onPointerCancel=${handlePointerEnd}
        onWheel=${handleWheel} onKeyDown=${handleKeyDown} onFocus=${handleFocus} onBlur=${handleBlur}
        onDblClick=${(event) => onTap || zoomAt(getScreenPoint(event), 2)}
        onContextMenu=${(event) => onDelete && event.preventDefault()}>
        <canvas ref=${canvasRef} />
        <svg aria-hidden="true">
          <g>${renderOverlay?.(view)}</g>
          ${cursor && html`<path class="viewer-cursor" d="M${view.toScreen(cursor)}m-14,0h10m8,0h10m-14,-14v10m0,8v10" />`}
        </svg>
      </div>
      <div class="viewer-footer">
        <p class="muted keyboard-help" id=${helpId}>
          Arrow keys move the cursor, by one pixel with Shift. + and − zoom.
          ${onTap && " Enter clicks."}${onDragStart && " Space starts and ends a drag."}${onDelete && " Delete removes."}
        </p>
        <div class="segmented-control">
          <${Button} label="Zoom out" onClick=${() => zoomAt(screenCenter, 1 / ZOOM_STEP)}>−<//>
          <${Button} label="Zoom in" onClick=${() => zoomAt(screenCenter, ZOOM_STEP)}>+<//>
          <${Button} onClick=${() => setViewport(FITTED_VIEWPORT)}>Fit<//>
        </div>
      </div>
    </div>`;
}
