"""What the stand-in raises."""


class Fault(RuntimeError):
    """Something that a GPU would refuse or get wrong, or that the stand-in cannot do."""
