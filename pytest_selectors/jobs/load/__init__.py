"""Jobs that only an import can show: Dagster's, and those that a team's own function lists."""
