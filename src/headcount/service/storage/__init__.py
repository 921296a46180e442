"""The SQLite database: room IDs, drawn zones and occupancy history."""
