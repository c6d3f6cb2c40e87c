"""Options' keywords."""

from enum import StrEnum, auto


class SecurityProtocol(StrEnum):
    PLAINTEXT = "PLAINTEXT"
    SSL = "SSL"
    SASL_PLAINTEXT = "SASL_PLAINTEXT"
    SASL_SSL = "SASL_SSL"

    @property
    def encrypted(self) -> bool:
        return self in (SecurityProtocol.SSL, SecurityProtocol.SASL_SSL)

    @property
    def authenticated(self) -> bool:
        return self in (SecurityProtocol.SASL_PLAINTEXT, SecurityProtocol.SASL_SSL)


class GroupMode(StrEnum):
    NONE = auto()
    COMMIT = auto()
    MEMBER = auto()
    FAILOVER = auto()

    @property
    def joins(self) -> bool:
        return self in (GroupMode.MEMBER, GroupMode.FAILOVER)


class Fallback(StrEnum):
    """Where a partition starts if the group has no offset for it, or no record has reached its time."""

    EARLIEST = auto()
    LATEST = auto()
    ERROR = auto()


class Strategy(StrEnum):
    """The assignors that ordinary consumers know, by their names on the wire."""

    COOPERATIVE_STICKY = "cooperative-sticky"
    RANGE = "range"
    ROUND_ROBIN = "roundrobin"


class BasicSource(StrEnum):
    """Where a registry's user name and password come from."""

    URL = "URL"
    USER_INFO = "USER_INFO"
    SASL_INHERIT = "SASL_INHERIT"


class BearerSource(StrEnum):
    """Where a registry's token comes from."""

    STATIC_TOKEN = "STATIC_TOKEN"
    OAUTHBEARER = "OAUTHBEARER"
    SASL_OAUTHBEARER_INHERIT = "SASL_OAUTHBEARER_INHERIT"


class Compression(StrEnum):
    """In the order of their numbers on the wire."""

    NONE = auto()
    GZIP = auto()
    SNAPPY = auto()
    LZ4 = auto()
    ZSTD = auto()

    @property
    def number(self) -> int:
        return list(Compression).index(self)
