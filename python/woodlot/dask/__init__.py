"""Forests across a Dask cluster of CPU and GPU workers. docs/dask.md is the manual."""

try:
    from woodlot.dask._fit import fit
    from woodlot.dask._predict import predict, predict_proba
except ModuleNotFoundError as error:
    error.add_note("woodlot.dask needs Dask: pip install 'woodlot[dask]'")
    raise

__all__ = ["fit", "predict", "predict_proba"]
