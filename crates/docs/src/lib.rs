//! Each Rust block of docs/ is a whole program. build.rs makes a test of it, named for its page.

#[cfg(test)]
include!(concat!(env!("OUT_DIR"), "/examples.rs"));
