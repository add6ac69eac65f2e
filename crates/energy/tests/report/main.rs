//! Saved runs and their reports, on simulated cards whose true joules are known.

mod advice;
mod attribution;
mod exports;
mod file;
mod limits;
mod loops;
mod merge;
mod ranges;
mod replay;
mod saved;
mod simulation;
mod text;
