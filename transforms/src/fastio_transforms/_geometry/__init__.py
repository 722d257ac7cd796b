"""Operations that move pixels, along with their boxes, masks and keypoints."""
