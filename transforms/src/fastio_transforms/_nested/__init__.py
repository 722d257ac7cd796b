"""Operations that hold other operations."""
