"""What operations of several topics share."""
