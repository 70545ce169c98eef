"""Builds the manual into a site: python -m sphinx --fail-on-warning docs site"""

from cytoreview import __version__, manual

project = "CytoReview"
release = __version__
extensions = ["myst_parser"]
myst_heading_anchors = 4
nitpicky = True
html_theme = "furo"
html_title = "CytoReview manual"
html_favicon = "../resources/icons/app.svg"
html_show_copyright = False
html_copy_source = False
html_theme_options = {"light_css_variables": {"color-brand-primary": "#0f6c7a", "color-brand-content": "#0f6c7a"}}


def add_contents(app, page, source):
    """The front page's own lists give the site's menu, so that it stays plain Markdown for its other readers."""
    if page != "index":
        return
    for heading, pages in manual.contents().items():
        listed = "\n".join(pages)
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {heading}\n{listed}\n```\n"


def setup(app):
    app.connect("source-read", add_contents)
