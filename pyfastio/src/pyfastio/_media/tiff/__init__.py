"""What a TIFF file holds, and the bands of those that Pillow cannot read."""
