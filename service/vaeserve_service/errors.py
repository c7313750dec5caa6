"""Why the service turns a request away. `http/problems.py` gives each cause its status."""


class Refusal(Exception):
    """Its message is for the caller."""


class Unparseable(Refusal):
    """The body is not in the format that it claims."""


class Unauthorised(Refusal):
    """The API key is missing or wrong."""


class NotFound(Refusal):
    """The path names no model, or the model lacks the operation."""


class NotAcceptable(Refusal):
    """The caller accepts none of the formats on offer."""


class Stalled(Refusal):
    """The body came too slowly."""


class TooLarge(Refusal):
    """The body is past a limit."""


class UnsupportedType(Refusal):
    """The body is in a format that is not read."""


class CallerLeft(Refusal):
    """Nobody waits for the answer any more."""


class Unavailable(Refusal):
    """The same request may succeed later, or on another replica."""


class Overloaded(Unavailable):
    def __init__(self) -> None:
        super().__init__("the service is overloaded; try again shortly")
