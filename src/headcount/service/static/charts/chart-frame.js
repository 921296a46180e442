// What all charts share: a title, a legend, and a readout of the item under the pointer or cursor.

import { clamp } from "../components/viewport.js";
import { useElementSize } from "../lib/hooks.js";
import { html, useState } from "../lib/preact.js";

/**
 * `createLayout(width)` returns `{height, content, findIndex(x, y), getBounds(index)}`.
 * `describeItem(index)` returns the readout's text. Until an item is selected, it describes the
 * highest of `values`, which has one number per item. The up and down keys move by `rowLength`.
 */
export function ChartFrame({ title, legend, values, rowLength = 0, createLayout, describeItem }) {
  const [plotRef, { width }] = useElementSize();
  const [itemCount, maxValue] = [values.length, Math.max(...values)];
  const [requestedIndex, setRequestedIndex] = useState(null);
  const selectedIndex = requestedIndex === null ? null : clamp(requestedIndex, 0, itemCount - 1);
  const layout = createLayout(Math.max(width, 100));

  function selectAtPointer(event) {
    const bounds = plotRef.current.getBoundingClientRect();
    setRequestedIndex(layout.findIndex(event.clientX - bounds.x, event.clientY - bounds.y));
  }

  function handleKeyDown(event) {
    const offsets = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -rowLength, ArrowDown: rowLength, Home: -itemCount, End: itemCount };
    if (!offsets[event.key]) return;
    event.preventDefault();
    setRequestedIndex((selectedIndex ?? itemCount) + offsets[event.key]);
  }

  return html`
    <section class="card chart">
      <div class="row space-between"><h3>${title}</h3><div class="row legend">${legend}</div></div>
      <div class="chart-plot" ref=${plotRef} tabindex="0" role="application" aria-label="${title}. Arrow keys read the values."
        onPointerDown=${selectAtPointer} onPointerMove=${selectAtPointer} onKeyDown=${handleKeyDown}
        onPointerLeave=${(event) => event.pointerType === "mouse" && setRequestedIndex(null)}
        onBlur=${() => setRequestedIndex(null)}>
        <svg viewBox="0 0 ${Math.max(width, 100)} ${layout.height}" height=${layout.height} role="img" aria-label=${title}>
          <g>${layout.content}</g>
          ${selectedIndex !== null && html`<rect class="chart-selection" ...${layout.getBounds(selectedIndex)} />`}
        </svg>
      </div>
      <p class="chart-readout ${selectedIndex === null ? "muted" : ""}" aria-live=${selectedIndex === null ? "off" : "polite"}>
        ${selectedIndex === null ? maxValue > 0 && `Highest · ${describeItem(values.indexOf(maxValue))}` : describeItem(selectedIndex)}
      </p>
    </section>`;
}

export const LegendEntry = ({ color, children }) => html`<span><i class="legend-swatch fill-${color}" />${children}</span>`;
