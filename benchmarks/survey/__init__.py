"""Jobs drawn at random, to find the kinds at which woodlot is slowest beside its peers."""
