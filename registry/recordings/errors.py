from registry.errors import NotFound, Refusal


class NoSuchRelation(NotFound):
    pass


class NameTaken(Refusal):
    pass


class HasDependents(Refusal):
    pass


class NotCaughtUp(Refusal):
    """Not Unavailable, which clients retry: the caller has said how long it will wait."""
