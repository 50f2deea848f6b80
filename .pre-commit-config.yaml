# Local hooks, so that a commit is checked by the same tools as CI.
repos:
  - repo: local
    hooks:
      - id: clang-format
        name: clang-format
        entry: ./dev lint clang-format
        language: system
        types_or: [c, c++]
        pass_filenames: false
      - id: ruff
        name: ruff
        entry: ./dev lint ruff
        language: system
        types_or: [python, pyi]
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: ./dev lint mypy
        language: system
        types_or: [python, pyi]
        pass_filenames: false
      - id: clang-tidy
        name: clang-tidy
        entry: ./dev lint clang-tidy
        language: system
        files: \.(c|cpp|h|td)$
        pass_filenames: false
