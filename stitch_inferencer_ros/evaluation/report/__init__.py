"""The results as JSON, CSV and one HTML page."""
