"""Operations on arrays of any rank."""
