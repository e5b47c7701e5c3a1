"""Why a sign-in through the provider did not succeed."""

from engine.core.errors import ToolsNodeError


class SignOnRefused(ToolsNodeError):
    """The message is for the person. `detail` is for the operator's log alone."""

    status = 403

    def __init__(self, message: str, detail: object = "") -> None:
        super().__init__(message)
        self.detail = str(detail)


class ProviderFailed(SignOnRefused):
    """The provider is down, or answered with something unusable."""

    status = 502
