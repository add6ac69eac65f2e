//! Changes a GPU's clocks and power limit, and restores them.
