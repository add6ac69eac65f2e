"""Woodlot beside scikit-learn and cuML. Run `python -m benchmarks --help`.

`cases` says what can be measured, and `workloads` prepares the data once. `runner` starts a process
for each case, in which `measure` times one of the `contenders`. `checks` compares the models,
`targets` the figures, and `report` prints the tables and has `chart` draw the forests.
"""
