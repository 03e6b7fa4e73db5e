site_name: actorflow
theme:
  name: readthedocs

nav:
  - Start:
      - index.md
      - tutorial.md
  - Guides:
      - eager.md
      - async.md
      - graphs.md
      - models.md
      - cluster.md
      - gpu.md
      - faults.md
  - Reference:
      - arrays.md
      - numpy.md
      - nn.md
      - op-types.md
      - reference.md
      - performance.md
  - Internals:
      - architecture.md
      - adding-an-op.md

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
