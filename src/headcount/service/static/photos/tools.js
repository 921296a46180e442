// What a tap, a drag and the Delete key do with each tool of the editor.

import { clamp } from "../components/viewport.js";
import { addPoint, findNearestPoint, findPointsInRectangle, movePoint, removePoints } from "./corrections.js";
import { canAddVertex } from "./measurement.js";
import { editItem, itemsStore } from "./workspace.js";

const COORDINATE_STEPS_PER_PIXEL = 100; // as in label files

// Separate tools, because in a dense crowd every touch is within the hit radius of some point.
export const TOOLS = [
  { value: "view", label: "View", shortcut: "v", hint: "Drag to pan. Scroll or pinch to zoom." },
  { value: "add", label: "Add", shortcut: "a", hint: "Tap a head that has no dot." },
  { value: "move", label: "Move", shortcut: "m", hint: "Drag a dot onto its head." },
  { value: "delete", label: "Delete", shortcut: "d", hint: "Tap a dot to delete it." },
  { value: "erase", label: "Erase", shortcut: "e", hint: "Drag a box to delete all dots in it." },
];

function createBounds({ width, height }) {
  const size = [width, height];
  const roundCoordinate = (value) => Math.round(value * COORDINATE_STEPS_PER_PIXEL) / COORDINATE_STEPS_PER_PIXEL;
  return {
    contains: (position) => position.every((value, axis) => value >= 0 && value <= size[axis]),
    clampPosition: (position) => position.map((value, axis) => roundCoordinate(clamp(value, 0, size[axis]))),
  };
}

function createMeasurementHandlers(item) {
  const { measurement } = item.edits;
  const { contains, clampPosition } = createBounds(item.result);
  const updateVertices = (update, mergeKey) =>
    editItem(item.id, "measurement", (previousValue) => ({ ...previousValue, vertices: update(previousValue.vertices) }), mergeKey);
  const vertexPoints = measurement.vertices.map((position, index) => ({ position, index }));
  const findVertex = (position, { hitRadius }) => findNearestPoint(vertexPoints, position, 1.5 * hitRadius);
  return {
    onTap(position, pointer) {
      if (!contains(position) || !canAddVertex(measurement) || findVertex(position, pointer)) return;
      updateVertices((vertices) => [...vertices, clampPosition(position)]);
    },
    onDragStart(start, pointer) {
      const [vertex, mergeKey] = [findVertex(start, pointer), {}];
      const moveVertex = (end) =>
        updateVertices((vertices) => vertices.map((other, index) => (index === vertex.index ? clampPosition(end) : other)), mergeKey);
      return vertex && { onMove: moveVertex };
    },
    onDelete(position, pointer) {
      const vertex = findVertex(position, pointer);
      if (vertex) updateVertices((vertices) => vertices.filter((_, index) => index !== vertex.index));
    },
  };
}

/** Returns the viewer's handlers. `setDrag` gets the state of a drag, which is applied at its end. */
export function createToolHandlers(tool, item, points, setDrag) {
  if (tool === "measure") return createMeasurementHandlers(item);
  const { contains, clampPosition } = createBounds(item.result);

  // An undo or a deletion during a drag invalidates the indices in `points`.
  function applyCorrection(update) {
    const { corrections } = itemsStore.get().find(({ id }) => id === item.id)?.edits ?? {};
    if (corrections === item.edits.corrections) editItem(item.id, "corrections", update);
  }

  function deletePoints(selectedPoints) {
    if (selectedPoints.length) applyCorrection((corrections) => removePoints(corrections, selectedPoints));
  }

  function deleteNearestPoint(position, { hitRadius }) {
    const point = findNearestPoint(points, position, hitRadius);
    if (point) deletePoints([point]);
  }

  function addPointAt(position) {
    if (contains(position)) editItem(item.id, "corrections", (corrections) => addPoint(corrections, clampPosition(position)));
  }

  function startMove(start, { hitRadius }) {
    const point = findNearestPoint(points, start, hitRadius);
    if (!point) return null;
    // The point keeps its offset from the pointer, so that a finger does not cover it.
    const offsetPoint = (end) => clampPosition(point.position.map((value, axis) => value + end[axis] - start[axis]));
    setDrag({ point, end: point.position });
    return {
      onMove: (end) => setDrag({ point, end: offsetPoint(end) }),
      onEnd(end) {
        setDrag(null);
        applyCorrection((corrections) => movePoint(corrections, point, offsetPoint(end)));
      },
    };
  }

  const startErase = (start) => ({
    onMove: (end) => setDrag({ start, end }),
    onEnd(end) {
      setDrag(null);
      deletePoints(findPointsInRectangle(points, start, end));
    },
  });

  return {
    onTap: { add: addPointAt, delete: deleteNearestPoint }[tool],
    onDragStart: { move: startMove, erase: startErase }[tool],
    onDelete: tool === "view" ? undefined : deleteNearestPoint,
  };
}
