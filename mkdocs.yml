site_name: pymoo-stop
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
extra_css:
  - manual.css
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            heading_level: 3
            members: false
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: true
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - concepts.md
  - Your recurring problem:
      - own-problems.md
      - sequences.md
      - trust-region.md
      - expensive.md
      - simulators.md
      - fronts.md
      - variables.md
      - tables.md
      - knowledge-base.md
      - pymoo.md
      - deap.md
  - Research:
      - getting-started.md
      - problems.md
      - extensions.md
      - mstop.md
      - transfer.md
      - published-methods.md
      - studies.md
      - statistics.md
      - bending.md
      - results.md
      - departures.md
  - Look-up:
      - reference.md
      - speed.md
      - formats.md
      - architecture.md
