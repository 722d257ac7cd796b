"""What the formats share that keep each image's objects in a file of its own."""
