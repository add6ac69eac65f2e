//! A saved run.
