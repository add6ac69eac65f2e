//! NVML and RAPL.
