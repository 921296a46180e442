// Corrections to the model's points. They are immutable, and have the service's JSON form.

import { computeDistance } from "../components/viewport.js";

/** `removed` and the keys of `moved` are indices into the model's points. */
export const NO_CORRECTIONS = { added: [], removed: [], moved: {} };

/** Returns `{position, origin, index}` per point. `origin` is "model", "moved" or "added". */
export function listPoints(modelPositions, { added, removed, moved }) {
  const removedIndices = new Set(removed);
  const points = [];
  modelPositions.forEach((position, index) => {
    if (removedIndices.has(index)) return;
    points.push({ position: moved[index] ?? position, origin: moved[index] ? "moved" : "model", index });
  });
  return points.concat(added.map((position, index) => ({ position, origin: "added", index })));
}

export const addPoint = (corrections, position) => ({ ...corrections, added: [...corrections.added, position] });

export function movePoint(corrections, { origin, index }, position) {
  if (origin === "added") return { ...corrections, added: corrections.added.with(index, position) };
  return { ...corrections, moved: { ...corrections.moved, [index]: position } };
}

export function removePoints({ added, removed, moved }, points) {
  const collectIndices = (isAdded) =>
    new Set(points.filter((point) => (point.origin === "added") === isAdded).map((point) => point.index));
  const [addedIndices, modelIndices] = [collectIndices(true), collectIndices(false)];
  return {
    added: added.filter((_, index) => !addedIndices.has(index)),
    removed: [...removed, ...modelIndices],
    moved: Object.fromEntries(Object.entries(moved).filter(([index]) => !modelIndices.has(Number(index)))),
  };
}

/** Returns the one of `points` that is nearest to `position` and within `radius`, or null. */
export function findNearestPoint(points, position, radius) {
  let [nearestPoint, minDistance] = [null, radius];
  for (const point of points) {
    const distance = computeDistance(point.position, position);
    if (distance <= minDistance) [nearestPoint, minDistance] = [point, distance];
  }
  return nearestPoint;
}

/** Returns the `points` in the rectangle that has the opposite corners `start` and `end`. */
export function findPointsInRectangle(points, start, end) {
  const isBetween = (value, axis) => (value - start[axis]) * (value - end[axis]) <= 0;
  return points.filter((point) => point.position.every(isBetween));
}

export const countCorrections = ({ added, removed, moved }) => ({
  added: added.length,
  removed: removed.length,
  moved: Object.keys(moved).length,
});
