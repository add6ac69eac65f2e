//! Says where a run's energy went.
