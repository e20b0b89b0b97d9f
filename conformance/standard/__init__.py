"""The Array API standard as a table of cases, run on each device, dtype and storage format."""
