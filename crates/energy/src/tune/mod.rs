//! Finds the setting that uses least energy.
