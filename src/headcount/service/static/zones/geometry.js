// Hit testing for shapes. All points are in screen pixels.

import { clamp, computeDistance } from "../components/viewport.js";

const MIN_SPLITTABLE_EDGE_PX = 56; // the handle of a shorter edge would cover its ends

export const computeCentroid = (points) =>
  [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

export function listEdges(points, isClosed) {
  const edges = points.map((point, index) => [point, points[(index + 1) % points.length]]);
  return isClosed ? edges : edges.slice(0, -1);
}

/** Returns `{point, index}` for the middle of each long edge; `index` is that of a vertex inserted there. */
export function listEdgeHandles(points, isClosed) {
  return listEdges(points, isClosed).flatMap((edge, edgeIndex) =>
    computeDistance(...edge) >= MIN_SPLITTABLE_EDGE_PX ? [{ point: computeCentroid(edge), index: edgeIndex + 1 }] : [],
  );
}

/** Returns the first of `candidates` whose `point` is nearest to `target` and within `radius`. */
export function findNearest(candidates, target, radius) {
  const getDistance = (candidate) => computeDistance(candidate.point, target);
  return candidates.filter((candidate) => getDistance(candidate) <= radius).sort((a, b) => getDistance(a) - getDistance(b))[0];
}

export function computeSegmentDistance([x, y], [[x1, y1], [x2, y2]]) {
  const [dx, dy] = [x2 - x1, y2 - y1];
  const fraction = clamp(((x - x1) * dx + (y - y1) * dy) / (dx ** 2 + dy ** 2 || 1), 0, 1);
  return computeDistance([x, y], [x1 + fraction * dx, y1 + fraction * dy]);
}

/** The even-odd rule. */
export function isInsidePolygon([x, y], points) {
  const crossesRay = ([[x1, y1], [x2, y2]]) => y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1);
  return listEdges(points, true).filter(crossesRay).length % 2 === 1;
}
