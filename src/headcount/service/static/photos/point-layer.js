// Draws points by writing pixels. Canvas paths are too slow for 20,000 points per frame.

import { clamp } from "../components/viewport.js";

const GRID_CELL_COUNT = 24; // along the image's long side
const RADIUS_RANGE_PX = [1.1, 5.5];
const MIN_CORRECTION_RADIUS_PX = 3;
const RADIUS_PER_SPACING = 1 / 7;
const RADIUS_STEPS_PER_PIXEL = 4;
const MAX_PIXEL_RATIO = 2;
const COLORS_BY_ORIGIN = { model: [255, 230, 0], moved: [255, 255, 255], added: [40, 255, 90] }; // as in the overlay

const spriteCache = new Map();

/** Returns a function that estimates the distance between the `positions` around a position. */
export function createSpacingEstimator(positions, width, height) {
  const cellSize = Math.max(width, height) / GRID_CELL_COUNT;
  const getCellIndex = (position) =>
    Math.floor(position[0] / cellSize) + (GRID_CELL_COUNT + 1) * Math.floor(position[1] / cellSize);
  const counts = new Uint32Array((GRID_CELL_COUNT + 1) ** 2);
  for (const position of positions) counts[getCellIndex(position)] += 1;
  return (position) => cellSize / Math.sqrt(counts[getCellIndex(position)] || 1);
}

/** Returns an antialiased disc with a black border, as a square of RGBA pixels. */
function createSprite(radius, color) {
  const outerRadius = 1.25 * radius + 0.5;
  const halfSize = Math.ceil(outerRadius - 0.5);
  const offsets = Array.from({ length: 2 * halfSize + 1 }, (_, index) => index - halfSize);
  const computeChannels = (dx, dy) => {
    const computeCoverage = (edgeRadius) => clamp(edgeRadius + 0.5 - Math.hypot(dx, dy), 0, 1);
    return [...color.map((value) => value * computeCoverage(radius)), 255 * computeCoverage(outerRadius)];
  };
  const channels = Uint8ClampedArray.from(offsets.flatMap((dy) => offsets.flatMap((dx) => computeChannels(dx, dy))));
  return { halfSize, pixels: new Uint32Array(channels.buffer) };
}

function getSprite(radius, origin) {
  if (!spriteCache.has(origin)) spriteCache.set(origin, []);
  const [sprites, stepCount] = [spriteCache.get(origin), Math.round(radius * RADIUS_STEPS_PER_PIXEL)];
  sprites[stepCount] ??= createSprite(stepCount / RADIUS_STEPS_PER_PIXEL, COLORS_BY_ORIGIN[origin]);
  return sprites[stepCount];
}

/** Where sprites overlap, the more opaque pixel is kept. Alpha is a pixel's high byte. */
function copySprite({ halfSize, pixels }, target, width, height, centerX, centerY) {
  const right = Math.min(centerX + halfSize, width - 1);
  const bottom = Math.min(centerY + halfSize, height - 1);
  for (let y = Math.max(centerY - halfSize, 0); y <= bottom; y++) {
    const rowOffset = (y - centerY + halfSize) * (2 * halfSize + 1) + halfSize - centerX;
    for (let x = Math.max(centerX - halfSize, 0); x <= right; x++) {
      const pixel = pixels[rowOffset + x];
      if (pixel >>> 24 >= target[y * width + x] >>> 24) target[y * width + x] = pixel;
    }
  }
}

/** Returns `paint(context, view, points)`, which renders again only if the view or `points` changed. */
export function createPointPainter(estimateSpacing) {
  const canvas = document.createElement("canvas");
  let [imageData, renderedPoints, renderedViewKey] = [null, null, null];

  function renderPoints({ scale, offset, screenSize }, points) {
    const pixelRatio = Math.min(devicePixelRatio, MAX_PIXEL_RATIO);
    const [width, height] = screenSize.map((size) => Math.round(size * pixelRatio));
    if (imageData?.width !== width || imageData.height !== height) {
      imageData = new ImageData(width, height);
      Object.assign(canvas, { width, height });
    }
    const target = new Uint32Array(imageData.data.buffer).fill(0);
    for (const { position, origin } of points) {
      const x = Math.floor((position[0] * scale + offset[0]) * pixelRatio);
      const y = Math.floor((position[1] * scale + offset[1]) * pixelRatio);
      // The radius follows the spacing, so that points in a dense crowd do not overlap.
      const minRadius = origin === "model" ? RADIUS_RANGE_PX[0] : MIN_CORRECTION_RADIUS_PX;
      const radius = clamp(estimateSpacing(position) * scale * RADIUS_PER_SPACING, minRadius, RADIUS_RANGE_PX[1]);
      copySprite(getSprite(radius * pixelRatio, origin), target, width, height, x, y);
    }
    canvas.getContext("2d").putImageData(imageData, 0, 0);
  }

  return (context, view, points) => {
    if (view.screenSize.includes(0)) return;
    const viewKey = [view.scale, view.offset, view.screenSize].join();
    if (points !== renderedPoints || viewKey !== renderedViewKey) renderPoints(view, points);
    [renderedPoints, renderedViewKey] = [points, viewKey];
    context.drawImage(canvas, ...view.toImage([0, 0]), ...view.screenSize.map((size) => size / view.scale));
  };
}
