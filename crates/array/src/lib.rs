//! Scans and sorts on the GPU.
