"""Checks `woodlot energy` and `woodlot tune` on a real GPU, whose settings it leaves alone."""
