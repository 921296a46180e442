// The room form's fields for the `[[rooms]]` keys. An empty field leaves its key out of the file.

import { CheckboxField, NumberField, SelectField, TextField } from "../components/controls.js";
import { html } from "../lib/preact.js";

export const SETTING_LABELS = {
  name: "Room name",
  views: "The cameras show",
  capacity: "Capacity",
  occupancy_from: "Count people",
  doors: "Entrances",
  reset_at: "The room is empty every day at",
  hold: "Hold time in seconds",
  area_m2: "Floor area in m²",
  use: "Use",
  history: "Keep a history of the counts",
  history_days: "Days of history",
  dark_is_empty: "A dark room is empty",
};

const VIEW_OPTIONS = [
  { value: "", label: "Choose…" },
  { value: "add", label: "Different people: add the counts" },
  { value: "overlap", label: "The same people: use the highest count" },
];
const SOURCE_OPTIONS = [
  { value: "cameras", label: "In the cameras' view" },
  { value: "doors", label: "At the doors: in minus out" },
];

const formatUse = (use) => use[0].toUpperCase() + use.slice(1).replace("_", " ");

function EntranceFields({ lineNames, doors, onChange }) {
  const names = [...new Set([...lineNames, ...doors])];
  function renderLine(name) {
    const toggleLine = (isChecked) => onChange(isChecked ? [...doors, name] : doors.filter((door) => door !== name));
    return html`<${CheckboxField} key=${name} label=${name} value=${doors.includes(name)} onChange=${toggleLine} />`;
  }
  return html`
    <fieldset>
      <legend>${SETTING_LABELS.doors}</legend>
      ${names.map(renderLine)}
      <p class="muted">${names.length ? "If none is chosen, every line is an entrance." : "After saving, draw a line across each entrance."}</p>
    </fieldset>`;
}

/** `onChange` gets the changed settings, with null for an empty field. */
export function RoomSettings({ settings, cameraCount, lineNames, uses, onChange }) {
  const bindField = (key, defaultValue = null) => ({
    label: SETTING_LABELS[key],
    value: settings[key] ?? defaultValue,
    onChange: (value) => onChange({ [key]: value === defaultValue || value === "" ? null : value }),
  });
  const countsFromDoors = settings.occupancy_from === "doors";
  const setSource = (source) => onChange(source === "doors" ? { occupancy_from: source } : { occupancy_from: null, doors: null });
  const useOptions = [{ value: "", label: "Not stated" }, ...uses.map((use) => ({ value: use, label: formatUse(use) }))];
  const doorFields = html`
    <${EntranceFields} lineNames=${lineNames} doors=${settings.doors ?? []}
      onChange=${(doors) => onChange({ doors: doors.length ? doors : null })} />
    <${TextField} ...${bindField("reset_at", "03:00")} type="time" required hint="The count is reset to 0 then." />`;
  return html`
    <section class="card">
      <h2>Counting</h2>
      <div class="setup-fields">
        <${SelectField} ...${bindField("occupancy_from", "cameras")} options=${SOURCE_OPTIONS} onChange=${setSource}
          hint="Count at the doors if the cameras do not see the whole room." />
        <${NumberField} ...${bindField("capacity")} min="1" hint="Optional. The room is reported as full at this count." />
        ${cameraCount > 1 && !countsFromDoors && html`<${SelectField} ...${bindField("views", "")} options=${VIEW_OPTIONS} />`}
        ${countsFromDoors && doorFields}
      </div>
      <details>
        <summary>More settings</summary>
        <div class="setup-fields">
          <${NumberField} ...${bindField("area_m2")} step="any" hint="With the use, this gives the demand for outdoor air." />
          <${SelectField} ...${bindField("use", "")} value=${settings.use?.toLowerCase() ?? ""} options=${useOptions} />
          <${NumberField} ...${bindField("hold")} step="any" placeholder="8"
            hint="How long a hidden person still counts. Use about 2 where people only pass by." />
          <${NumberField} ...${bindField("history_days")} step="any" hint="Optional. Older counts are deleted." />
          <${CheckboxField} ...${bindField("history", true)} />
          <${CheckboxField} ...${bindField("dark_is_empty", false)} />
        </div>
      </details>
    </section>`;
}
