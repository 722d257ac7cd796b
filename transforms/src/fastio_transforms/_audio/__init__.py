"""Operations on sounds and their features."""
