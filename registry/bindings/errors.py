"""Refusals about bindings."""

from registry.errors import NotFound, Refusal


class BindingNotFound(NotFound):
    def __init__(self, topic: str) -> None:
        super().__init__(f'Topic "{topic}" is not bound.', "Bind it with `schemalog schema apply`.")


class InvalidBinding(Refusal):
    pass


class OutputTaken(Refusal):
    pass


class BindingInUse(Refusal):
    pass
