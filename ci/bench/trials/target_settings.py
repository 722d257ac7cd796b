"""The figures of torchvision's recipes for segmentation and for detection ("lsj")."""

SHORT_SIDES = (260, 1040)
CROP = 480
IGNORED = 255
JITTER_SIDE = 1024
FILL = (123, 117, 104)
SEGMENTATION_BATCH, DETECTION_BATCH = 16, 4
BATCHES = 8  # the fewest in an epoch, since a small set is gone through several times
