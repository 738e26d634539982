"""How `make docs` builds the site."""

project = "certimdp"
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxcontrib.katex"]

# The pages are Markdown as a repository's web view reads it.
myst_enable_extensions = ["dollarmath", "html_image"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 3

default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True

# MathML needs no fonts or styles from elsewhere, so the site works offline.
katex_options = 'output: "mathml"'
katex_css_path = "data:text/css,"

html_theme = "furo"
html_title = "certimdp"
html_show_copyright = False
html_copy_source = False
