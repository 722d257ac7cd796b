"""Operations that choose crops by their boxes, or match boxes to anchors."""
