//! Where and how work runs: the device, threads, memory, progress and stopping.

pub mod budget;
pub mod control;
pub mod device;
pub mod kernels;
pub mod options;
pub mod pages;
pub mod queue;
pub mod stopwatch;
pub mod threads;
