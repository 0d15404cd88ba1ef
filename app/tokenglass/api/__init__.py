"""What stands behind the names in `tokenglass.__all__`. The commands print the same records as JSON."""
