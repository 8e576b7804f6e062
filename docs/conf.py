"""Sphinx's settings for `make docs`."""

project = html_title = "benchgrid"
extensions = ["myst_parser"]
myst_heading_anchors = 4
html_theme = "furo"
html_show_copyright = False
html_copy_source = False
smartquotes = False
