import { Form, NumberField } from "../components/controls.js";
import { html, useState } from "../lib/preact.js";

/** Asks for a number of people on one line, and clears it once `onSubmit(count)` succeeds. */
export function CountForm({ label, submitLabel, onSubmit, actions }) {
  const [count, setCount] = useState(null);
  async function submitCount() {
    await onSubmit(count);
    setCount(null);
  }
  return html`
    <div class="count-form">
      <${Form} onSubmit=${submitCount} submitLabel=${submitLabel} actions=${actions}>
        <${NumberField} label=${label} value=${count} onChange=${setCount} min="0" step="1" inputmode="numeric" required />
      <//>
    </div>`;
}
