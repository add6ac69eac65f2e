"""Woodlot beside scikit-learn and cuML. Run `python -m benchmarks --help`.

`workloads` prepares the data once. `runner` starts a process for each case, in which `measure`
times one of the `contenders`. `checks` compares the models, and `report` prints the tables.
"""
