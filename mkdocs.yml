site_name: raostat
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members: false
nav:
  - Which test?: index.md
  - tutorial.md
  - groups.md
  - comparing.md
  - controls.md
  - models.md
  - fit.md
  - measurements.md
  - records.md
  - monitoring.md
  - planning.md
  - individuals.md
  - command.md
  - files.md
  - method.md
  - power.md
  - speed.md
  - scaling.md
  - api.md
  - contributing.md
