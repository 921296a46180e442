"""The report: one self-contained HTML file that compares a site's rooms over a period."""
