//! Runs a program under the tracer.
