site_name: xsparse
nav:
  - Getting started: index.md
  - Using it:
      - Installation and devices: installation.md
      - The standard: standard.md
      - Fusing: fusing.md
      - Selection: selection.md
      - Sparse arrays: sparse.md
      - From SciPy: from-scipy.md
      - Solvers and random numbers: solvers.md
      - Generic algorithms: algorithms.md
      - Networks: networks.md
      - Neighbours, sampling and boxes: spatial.md
      - Graph layers: graphs.md
      - From CUDA, spconv and Paddle: migration.md
      - Files: files.md
      - Conversions: conversions.md
      - Other libraries: ecosystem.md
      - Dask: dask.md
      - Command line: cli.md
      - Checking a device or a library: check.md
  - Reference:
      - API: reference.md
      - Support table: support.md
      - Performance: performance.md
      - Limits: limits.md
      - Glossary: glossary.md
  - Extending it:
      - Architecture: architecture.md
      - Operations: operations.md
      - Writing a kernel: kernels.md
      - Writing a backend: backends.md
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            show_source: false
            show_root_heading: true
