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
  - Guide:
      - index.md
      - guide/algorithm.md
      - guide/threshold.md
      - guide/data.md
      - guide/bits.md
      - guide/blackboard.md
      - guide/theorems.md
      - notation.md
  - Reference:
      - Algorithms:
          - algorithms.md
          - formats.md
          - compiling.md
          - enforcement.md
          - feeding.md
          - online.md
          - probes.md
          - summed.md
      - Samples:
          - data.md
          - requirements.md
          - problems.md
      - Experiments:
          - experiments.md
          - cheapest.md
          - exact.md
          - store.md
          - plots.md
          - studies.md
      - The papers:
          - estimators.md
          - mra.md
          - protocols.md
          - information.md
          - theory.md
      - Commands:
          - cli.md
          - grading.md
      - The project:
          - stored-formats.md
          - architecture.md
      - API:
          - api/model.md
          - api/problems.md
          - api/estimators.md
          - api/mra.md
          - api/theory.md
          - api/experiments.md
          - api/plots.md
          - api/studies.md
          - api/protocols.md
  - Results and proofs:
      - exponents.md
      - records.md
      - floor-proof.md
      - papers.md
      - searches.md
      - performance.md
