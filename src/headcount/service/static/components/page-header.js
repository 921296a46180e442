import { html, useEffect } from "../lib/preact.js";

/** The page's heading and the tab's title. `parent` is a link `{href, label}`; children are actions. */
export function PageHeader({ title, subtitle, parent, children }) {
  useEffect(() => {
    document.title = `${title} · headcount`;
    return () => {
      document.title = "headcount";
    };
  }, [title]);
  return html`
    <div class="page-header">
      <div>
        ${parent && html`<a class="parent-link" href=${parent.href}>‹ ${parent.label}</a>`}
        <h1>${title}</h1>
        ${subtitle && html`<p class="muted">${subtitle}</p>`}
      </div>
      <div class="row">${children}</div>
    </div>`;
}
