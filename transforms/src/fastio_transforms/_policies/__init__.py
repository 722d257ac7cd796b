"""Policies, which pick changes of geometry and colour at random."""
