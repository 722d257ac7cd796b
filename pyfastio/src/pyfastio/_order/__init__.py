"""Which sample stands at each position of an epoch, and which positions make a batch."""
