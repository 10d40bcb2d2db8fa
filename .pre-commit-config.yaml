# These are the tools of the `lint` extra, so commit with its environment activated.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^wdes_research/
        pass_filenames: false
      - id: layers
        name: imports point one way
        entry: lint-imports
        language: system
        files: ^wdes_research/
        pass_filenames: false
