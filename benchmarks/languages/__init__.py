"""The programs of examples/kernels in Python, Rust and CUDA C++. See docs/languages.md.

A *host* is one of the `programs` in one language. `hosts` builds them, `measure` runs each as a
`process`, `lines` counts their code, and `report` and `plot` show the `results`.
"""
