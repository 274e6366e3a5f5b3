"""What the formats that are written in YAML share."""
