"""The type of the `limit` parameter of the API's lists."""

from typing import Annotated

from ninja import Field

Limit = Annotated[int, Field(ge=1, le=1000)]
