"""Operations that change the values of pixels."""
