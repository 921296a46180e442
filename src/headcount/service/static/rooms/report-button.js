import { Button, Form, SelectField } from "../components/controls.js";
import { Dialog } from "../components/dialog.js";
import { fetchBlob } from "../lib/api.js";
import { downloadBlob } from "../lib/download.js";
import { html, useState } from "../lib/preact.js";

const PERIOD_OPTIONS = [7, 30, 90, 365].map((days) => ({ value: String(days), label: `The last ${days} days` }));

export function ReportButton() {
  const [isOpen, setIsOpen] = useState(false);
  const [days, setDays] = useState("7");
  const close = () => setIsOpen(false);
  // The report is saved, not opened: as a blob URL, this page's security policy would block its styles.
  async function downloadReport() {
    downloadBlob(await fetchBlob(`api/report?days=${days}`), "headcount-report.html");
    close();
  }
  const dialog = html`
    <${Dialog} title="Download a report" onClose=${close}>
      <${Form} onSubmit=${downloadReport} submitLabel="Download" onCancel=${close}>
        <${SelectField} label="Period" options=${PERIOD_OPTIONS} value=${days} onChange=${setDays}
          hint="One file that compares all rooms. It opens in any browser, and can be printed or sent by email." />
      <//>
    <//>`;
  return html`<${Button} onClick=${() => setIsOpen(true)}>Download report<//>${isOpen && dialog}`;
}
