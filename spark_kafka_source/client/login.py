"""Authenticates one connection, at its start or again (KIP-368)."""

from collections.abc import Callable
from typing import Any

from kafka import errors
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from ..errors import AuthenticationError
from ..model import listing
from ..retry import Deadline, Transient
from ..security.sasl import mechanisms
from ..security.settings import Sasl
from . import codes

_MOST_STEPS = 10  # Kerberos, the longest, takes three.


def authenticate(
    call: Callable[[Any], Any], sasl: Sasl, host: str, peer: str, deadline: Deadline, *, again: bool
) -> float | None:
    """Returns how many seconds the session lasts, if it ends."""
    handshake = call(SaslHandshakeRequest(mechanism=sasl.mechanism, min_version=1))
    if handshake.error_code == errors.UnsupportedSaslMechanismError.errno:
        raise AuthenticationError(
            f"The mechanism {sasl.mechanism} is not offered by {peer}. Set kafka.sasl.mechanism to one that is: "
            f"{listing(sorted(handshake.mechanisms))}."
        )
    if handshake.error_code == errors.IllegalSaslStateError.errno:
        if again:
            raise Transient(f"{peer} would not renew the session")  # A new connection will do instead.
        raise AuthenticationError(
            f"SASL is not used by {peer}. Set kafka.security.protocol to SSL or PLAINTEXT, or use another port."
        )
    codes.check(handshake.error_code, peer)
    login = mechanisms.begin(sasl, host, deadline)
    for _ in range(_MOST_STEPS):
        reply = call(SaslAuthenticateRequest(auth_bytes=login.auth_bytes()))
        if reply.error_code == errors.SaslAuthenticationFailedError.errno:
            raise mechanisms.refused(sasl, peer, reply.error_message or "no reason given")
        codes.check(reply.error_code, peer)
        try:
            login.receive(reply.auth_bytes)
        except (ValueError, KeyError):
            raise mechanisms.refused(sasl, peer, "its answer does not prove that it knows these credentials") from None
        if login.is_done():
            return reply.session_lifetime_ms / 1000 or None
    raise mechanisms.refused(sasl, peer, "the exchange does not end")
