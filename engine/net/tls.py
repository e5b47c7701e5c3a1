"""The certificate authorities that outgoing connections trust."""

import os
import ssl

import certifi

from engine.net.failures import misconfigured


def new_tls_context() -> ssl.SSLContext:
    """Trusts the public authorities, the system's, and those in SSL_CERT_FILE and SSL_CERT_DIR.

    Left to themselves, OpenSSL and httpx take those variables in place of the public authorities.
    """
    context = ssl.create_default_context(cafile=certifi.where())
    context.load_default_certs()
    if path := os.environ.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(path)  # `load_default_certs` silently ignores a bad file.
        except OSError as error:
            raise misconfigured(
                f"SSL_CERT_FILE is not a readable file of PEM certificates: {error}"
            ) from None
    return context
