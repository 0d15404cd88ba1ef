"""A chart as a figure: drawn whole, with its title, legend and origin, for a PNG or SVG file."""
