// The editor's shapes, and their conversion from and to the API's zones document.
//
// A shape is `{id, kind, name, vertices, properties}`. `kind` is its key in the document, and
// `vertices` are fractions of the image's size. `properties` holds every other field unchanged.

export const SHAPE_KINDS = {
  lines: { label: "Line", vertexKey: "points", vertexName: "point", minVertexCount: 2 },
  zones: { label: "Zone", vertexKey: "polygon", vertexName: "corner", minVertexCount: 3 },
  ignore: { label: "Mask", vertexKey: "polygon", vertexName: "corner", minVertexCount: 3 },
};

let lastShapeId = 0;

export const isLine = (shape) => shape.kind === "lines";

export const isComplete = (shape) => shape.vertices.length >= SHAPE_KINDS[shape.kind].minVertexCount;

/** Returns a shape without vertices, with a name that none of `shapes` has. */
export function createShape(kind, shapes) {
  const formatName = (suffix) => `${SHAPE_KINDS[kind].label} ${suffix}`;
  let suffix = 1;
  while (shapes.some((shape) => shape.name === formatName(suffix))) suffix += 1;
  return { id: ++lastShapeId, kind, name: formatName(suffix), vertices: [], properties: {} };
}

export function parseShapes(zonesDocument) {
  return Object.entries(SHAPE_KINDS).flatMap(([kind, { vertexKey }]) =>
    zonesDocument[kind].map(({ name, [vertexKey]: vertices, ...properties }) => ({
      id: ++lastShapeId,
      kind,
      name,
      properties,
      vertices: vertices.map((vertex) => vertex.map((value, axis) => value / zonesDocument.size[axis])),
    })),
  );
}

/** Returns `baseDocument` with `shapes`. Equal shapes give equal JSON, so results can be compared. */
export function serializeShapes(shapes, baseDocument) {
  const scaleVertex = (vertex) => vertex.map((value, axis) => Number((value * baseDocument.size[axis]).toFixed(6)));
  const serializeShape = ({ kind, name, vertices, properties }) => ({
    name,
    [SHAPE_KINDS[kind].vertexKey]: vertices.map(scaleVertex),
    ...Object.fromEntries(Object.entries(properties).filter(([, value]) => value !== null).sort()),
  });
  const entries = Object.keys(SHAPE_KINDS).map((kind) => [kind, shapes.filter((shape) => shape.kind === kind).map(serializeShape)]);
  return { ...baseDocument, ...Object.fromEntries(entries) };
}

/** Returns why `shape` cannot be saved, or null. The service checks the geometry. */
export function findShapeError(shape, shapes) {
  const { label, vertexName, minVertexCount } = SHAPE_KINDS[shape.kind];
  const { area_m2: area, capacity } = shape.properties;
  if (!isComplete(shape)) return `${shape.name} needs at least ${minVertexCount} ${vertexName}s. Finish it or remove it.`;
  if (shape.kind === "ignore") return null;
  if (!shape.name.trim()) return `Every ${label.toLowerCase()} needs a name.`;
  if (shapes.some((other) => other !== shape && other.kind === shape.kind && other.name === shape.name)) {
    return `Two ${shape.kind} are named ${shape.name}. Rename one of them.`;
  }
  if (area != null && area <= 0) return `The area of ${shape.name} must be more than 0, or empty.`;
  if (capacity != null && !(Number.isInteger(capacity) && capacity >= 1)) {
    return `The capacity of ${shape.name} must be a whole number from 1, or empty.`;
  }
  return null;
}
