# The manual as a site: `mkdocs build` writes it to site/, and `mkdocs serve` shows it while you edit.
site_name: clnet
strict: true
use_directory_urls: false # so that the pages also open from a folder; only the search needs a server
hooks: [scripts/site_hooks.py] # it adds README.md, CHANGELOG.md and CONTRIBUTING.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Tutorials:
      - A whole study: study.md
      - With scanpy: scanpy.md
  - Algorithms:
      - ARACNe: aracne.md
      - Forest: forest.md
      - Modulators: cmi.md
      - Regulator activity: activity.md
      - NMF: nmf.md
      - Consensus programs: programs.md
      - Metacells: metacells.md
      - Connectivity mapping: connect.md
  - Using clnet:
      - Installing and devices: install.md
      - Inputs: inputs.md
      - Results and reports: results.md
      - Clusters: clusters.md
      - Python: python.md
      - Plugins: plugins.md
      - Migrating: migrating.md
  - Reference:
      - Commands and options: reference/options.md
      - Python API: reference/api.md
      - Performance: performance.md
      - Changelog: CHANGELOG.md
      - Contributing: CONTRIBUTING.md

theme:
  name: readthedocs
  highlightjs: false # it would be loaded from another host; Pygments colours the code instead
  navigation_depth: 3
extra_css: [site.css]

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }
  - toc:
      permalink: "#"
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # GitHub's anchors
