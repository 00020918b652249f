site_name: skqbc
site_description: Bayesian active learning for scikit-learn
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Using it:
      - choosing.md
      - pipelines.md
      - campaigns.md
      - command-line.md
      - streams.md
      - large-pools.md
      - modal.md
      - testing-samplers.md
      - limits.md
      - examples.md
  - How it works:
      - method.md
      - samplers.md
      - theory.md
      - performance.md
      - architecture.md
  - api.md
