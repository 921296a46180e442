import { html } from "../lib/preact.js";

/** Headline figures. `items` are `{label, value, detail}`; falsy items are skipped. */
export function Statistics({ items }) {
  const renderItem = ({ label, value, detail }) => html`
    <div key=${label}>
      <dt class="muted">${label}</dt>
      <dd class="statistic-value">${value}</dd>
      ${detail && html`<dd class="muted">${detail}</dd>`}
    </div>`;
  return html`<dl class="statistics">${items.filter(Boolean).map(renderItem)}</dl>`;
}
