"""The geometry of what pages draw. Templates turn it into SVG."""
