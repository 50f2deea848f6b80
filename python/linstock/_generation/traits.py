"""What compiling found out about a language model, and running it depends on."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Traits:
    max_length: int
    """The most tokens that the cache holds."""
    dtype: str
    """The model's own. The program's floats go in and out as float32."""
    has_narrow_cache: bool
    """Whether keys and values are kept in a type that may overflow where the model's does not."""
    takes_positions: bool
    """Whether the model has `position_ids`, with which padding on the left changes nothing."""
    has_relative_positions: bool
    """Whether padding on the left changes nothing even without them."""
    source: str | None = None
    """The name of the encoder's input, if there is an encoder."""
    max_source_length: int = 0
