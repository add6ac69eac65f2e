"""The work that follows a fit: explaining, tuning, bounding and exporting."""
