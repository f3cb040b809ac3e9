"""The export: one HTML file that shows computed audits, and works offline."""
