// The pan and zoom state of a viewer. A view maps image pixels to screen pixels.

const MAX_SCALE = 16; // screen pixels per image pixel

export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

export const computeDistance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);

/** `zoom` is relative to the fitted image; `center` is a fraction of its size. Both survive a resize. */
export const FITTED_VIEWPORT = { zoom: 1, center: [0.5, 0.5] };

/** Returns the view of `viewport`, limited so that the image stays on screen. Sizes are `[width, height]`. */
export function createView(viewport, imageSize, screenSize, padding) {
  const fitScale = Math.max(1e-6, Math.min(...imageSize.map((size, axis) => (screenSize[axis] - 2 * padding) / size)));
  const clampZoom = (value) => clamp(value, 1, Math.max(MAX_SCALE / fitScale, 4));
  const zoom = clampZoom(viewport.zoom);
  const scale = fitScale * zoom;
  const offset = imageSize.map((size, axis) => {
    const margin = screenSize[axis] - size * scale;
    const requestedOffset = screenSize[axis] / 2 - viewport.center[axis] * size * scale;
    return margin >= 2 * padding ? margin / 2 : clamp(requestedOffset, margin - padding, padding);
  });
  const toImage = (screenPoint) => screenPoint.map((value, axis) => (value - offset[axis]) / scale);
  return {
    scale,
    zoom,
    offset,
    screenSize,
    toImage,
    toScreen: (imagePoint) => imagePoint.map((value, axis) => value * scale + offset[axis]),

    /** Returns the viewport that is zoomed by `factor` and has moved `fromPoint` to `toPoint` on screen. */
    transform(fromPoint, toPoint, factor = 1) {
      const newZoom = clampZoom(zoom * factor);
      const center = toImage(fromPoint).map(
        (value, axis) => (value + (screenSize[axis] / 2 - toPoint[axis]) / (fitScale * newZoom)) / imageSize[axis],
      );
      return { zoom: newZoom, center };
    },
  };
}
