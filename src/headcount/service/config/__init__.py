"""The site configuration: its schema, its loader, its secrets, and the version in use."""
