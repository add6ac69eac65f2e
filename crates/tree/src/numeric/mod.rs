//! Arithmetic that gives the same bits on every device, random draws, and a sort of packed items.

pub mod elementary;
pub mod fixed;
pub mod lanes;
pub mod random;
pub mod sort;
