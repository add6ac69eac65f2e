//! Arithmetic that gives the same bits on every device, random draws, and a sort of packed items.

pub mod fixed;
pub mod random;
pub mod sort;
