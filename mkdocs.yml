site_name: streamlb
site_description: Memory-bounded streaming estimation
use_directory_urls: false  # so that the pages also open from disk, though their search needs `make docs`

exclude_docs: |
  *.py
  __pycache__/
extra_css: [manual.css]

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]

validation:
  anchors: warn
  omitted_files: warn

markdown_extensions:
  - docs.mathml:MathML
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false, warnings: false}
            extensions: [docs/api/extension.py]
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_toc_entry: false
            show_source: false

nav:
  - Start here:
      - index.md
      - recipes.md
      - notation.md
  - Your own algorithm:
      - algorithms.md
      - formats.md
      - compiling.md
      - feeding.md
      - probes.md
      - sketches.md
      - enforcement.md
  - Your own data:
      - datasets.md
      - data.md
      - pca.md
      - files.md
  - Measuring:
      - experiments.md
      - cheapest.md
      - plots.md
      - summed.md
      - studies.md
      - cli.md
      - grading.md
  - Problems and estimators:
      - problems.md
      - estimators.md
      - comparisons.md
      - mra.md
  - The blackboard:
      - protocols.md
      - information.md
  - Theory and results:
      - theory.md
      - exponents.md
      - records.md
      - floor-proof.md
      - papers.md
  - The project:
      - performance.md
      - architecture.md
      - stored-formats.md
  - API reference:
      - api/model.md
      - api/problems.md
      - api/estimators.md
      - api/mra.md
      - api/theory.md
      - api/experiments.md
      - api/plots.md
      - api/studies.md
      - api/protocols.md
