// The input for people per m²: a known area, or four ground points with their distances.

export const GROUND_POINT_NAMES = ["A", "B", "C", "D"];
export const MIN_POLYGON_VERTEX_COUNT = 3;

const DISTANCE_NAMES = ["A to B", "B to C", "C to D", "D to A", "A to C"];
const RECTANGLE_DISTANCE_COUNT = 2;

/** Returns `{name, value}` per distance. `value` is in meters, or null. */
export function listRequiredDistances({ isRectangle, distancesM }) {
  const names = isRectangle ? DISTANCE_NAMES.slice(0, RECTANGLE_DISTANCE_COUNT) : DISTANCE_NAMES;
  return names.map((name, index) => ({ name, value: distancesM[index] ?? null }));
}

export const canAddVertex = ({ method, vertices }) => method === "area" || vertices.length < GROUND_POINT_NAMES.length;

/** An area without vertices is the whole image. */
export function isMeasurementComplete(measurement) {
  const { method, vertices, areaM2 } = measurement;
  if (method === "area") return areaM2 > 0 && (vertices.length === 0 || vertices.length >= MIN_POLYGON_VERTEX_COUNT);
  return method === "ground" && !canAddVertex(measurement) && listRequiredDistances(measurement).every(({ value }) => value > 0);
}
