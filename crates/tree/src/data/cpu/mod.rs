//! Ranks in host memory.

mod arena;
pub mod column;
pub mod columns;
pub mod distinct;
pub mod ranks;
pub mod sparse;
pub mod unranked;
