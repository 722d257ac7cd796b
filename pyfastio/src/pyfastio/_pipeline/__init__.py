"""Operations: their protocol, and checking and running a list of them."""
