// Buttons and form controls. Each handles the pending state and the errors of its own action.

import { html, useId, useLayoutEffect, useRef, useState } from "../lib/preact.js";
import { clearError, showError } from "./messages.js";

/**
 * `variant` is "primary", "danger" or "quiet". If `onClick` returns a promise, further clicks are
 * ignored until it settles. An error goes to the banner.
 */
export function Button({ onClick, variant, disabled, isPressed, label, children }) {
  const [isPending, setIsPending] = useState(false);
  async function handleClick(event) {
    if (isPending || disabled) return;
    clearError();
    try {
      const result = onClick(event);
      if (result instanceof Promise) setIsPending(true);
      await result;
    } catch (error) {
      showError(error);
    }
    setIsPending(false);
  }
  // Unlike `disabled`, `aria-disabled` keeps the keyboard focus on the button.
  return html`
    <button type="button" class=${variant} onClick=${handleClick} aria-disabled=${Boolean(disabled)}
      aria-busy=${isPending} aria-pressed=${isPressed} aria-label=${label} title=${label}>${children}</button>`;
}

/** Exclusive buttons. `options` are `{value, label}`. */
export function SegmentedControl({ label, options, value, onChange }) {
  const renderOption = (option) => html`
    <${Button} key=${option.value} isPressed=${option.value === value} onClick=${() => onChange(option.value)}>
      ${option.label}
    <//>`;
  return html`<div class="segmented-control" role="group" aria-label=${label}>${options.map(renderOption)}</div>`;
}

function Field({ label, hint, renderControl }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      ${renderControl({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      ${hint && html`<p class="muted" id="${id}-hint">${hint}</p>`}
    </div>`;
}

/** `onChange` gets the text at each keystroke. `attributes` are those of `<input>`. */
export function TextField({ label, hint, value, onChange, ...attributes }) {
  const renderControl = (fieldAttributes) => html`
    <input ...${fieldAttributes} ...${attributes} value=${value} onInput=${(event) => onChange(event.target.value)} />`;
  return html`<${Field} label=${label} hint=${hint} renderControl=${renderControl} />`;
}

/** `value` is a number, or null while the field is empty. `attributes` are those of `<input>`. */
export function NumberField({ label, hint, value, onChange, ...attributes }) {
  const inputRef = useRef();
  const readValue = () => (inputRef.current.value === "" ? null : inputRef.current.valueAsNumber);
  // Assigning only a different number preserves partial input such as "1.0".
  useLayoutEffect(() => {
    if (readValue() !== (value ?? null)) inputRef.current.value = value ?? "";
  });
  const renderControl = (fieldAttributes) => html`
    <input type="number" ...${fieldAttributes} ...${attributes} ref=${inputRef} onInput=${() => onChange(readValue())} />`;
  return html`<${Field} label=${label} hint=${hint} renderControl=${renderControl} />`;
}

/** `options` are `{value, label}`, with string values. */
export function SelectField({ label, hint, options, value, onChange }) {
  const renderControl = (fieldAttributes) => html`
    <select ...${fieldAttributes} value=${value} onChange=${(event) => onChange(event.target.value)}>
      ${options.map((option) => html`<option key=${option.value} value=${option.value}>${option.label}</option>`)}
    </select>`;
  return html`<${Field} label=${label} hint=${hint} renderControl=${renderControl} />`;
}

export function CheckboxField({ label, value, onChange }) {
  return html`
    <label class="checkbox-field">
      <input type="checkbox" checked=${value} onChange=${(event) => onChange(event.target.checked)} />${label}
    </label>`;
}

/** An error of `onSubmit` appears above the buttons, and the input is kept. */
export function Form({ onSubmit, submitLabel = "Save", onCancel, actions, children }) {
  const [isPending, setIsPending] = useState(false);
  const [error, setError] = useState(null);
  const errorRef = useRef();
  useLayoutEffect(() => {
    errorRef.current?.scrollIntoView({ block: "center" });
  }, [error]);
  async function handleSubmit(event) {
    event.preventDefault();
    if (isPending) return;
    setIsPending(true);
    setError(null);
    try {
      await onSubmit();
    } catch (submitError) {
      setError(submitError);
    }
    setIsPending(false);
  }
  return html`
    <form class="stack" onSubmit=${handleSubmit}>
      ${children}
      ${error && html`<p class="notice error" role="alert" ref=${errorRef}>${error.message}</p>`}
      <div class="row">
        <button class="primary" aria-busy=${isPending}>${submitLabel}</button>
        ${onCancel && html`<${Button} onClick=${onCancel}>Cancel<//>`}
        ${actions}
      </div>
    </form>`;
}
