site_name: gatesim
site_dir: build/site
exclude_docs: _build_support
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false}
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight]
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/_build_support/runtime_docstrings.py]
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            heading_level: 3
            members: false
            show_root_heading: true
            show_source: false
            separate_signature: true
nav:
  - index.md
  - choosing.md
  - Run a gate: [deciding.md, input.md, designs.md, metrics.md, guardrails.md, slices.md, evaluations.md]
  - Size and check it: [sizing.md, audit.md, backtest.md, suites.md]
  - Simulate: [studies.md, own-rule.md, findings.md]
  - Reference: [rules.md, glossary.md, limits.md, api.md, performance.md, architecture.md]
