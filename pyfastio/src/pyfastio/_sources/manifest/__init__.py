"""Tables that list files and their labels."""
