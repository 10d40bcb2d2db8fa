site_name: wdes-research
site_description: Balanced splits of image-segmentation datasets that do not leak
strict: true
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
validation:
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - toc: { permalink: true, toc_depth: 3 }
plugins:
  - search
  - mkdocs-jupyter: { include: ["*.ipynb"], include_source: true }
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true  # `takes` adds the declared options to the docstrings
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warnings: false }
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: false
            heading_level: 3
            filters: ["!^_"]
nav:
  - index.md
  - Splitting a dataset: [tutorial.md, splitting.md, leakage.md, scores.md, recipes.md]
  - Research: [notebooks/tutorial_researcher.ipynb, studies.md, gallery.md, fitness.md, extending.md, deap.md]
  - Notebooks:
      - notebooks/1_quick_start.ipynb
      - notebooks/2_random_ips_wdes.ipynb
      - notebooks/3_operator_ablation.ipynb
      - notebooks/4_tuning.ipynb
      - notebooks/5_new_fitness.ipynb
      - notebooks/6_pareto_fronts.ipynb
      - notebooks/7_deap_toolbox.ipynb
      - notebooks/8_stateful_operators.ipynb
      - notebooks/9_score_stability.ipynb
  - Reference: [glossary.md, formats.md, methods.md, datasets.md, reference.md, api.md, changelog.md, architecture.md]
  - Measurements: [results.md, stability.md, search.md, paper.md]
