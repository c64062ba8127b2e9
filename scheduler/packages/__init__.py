"""Results on their way out: packages, zips and tables."""
