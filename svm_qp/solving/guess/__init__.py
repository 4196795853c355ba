"""Fast methods that find which rows lie near the margin. Nothing they return is trusted until certified."""
