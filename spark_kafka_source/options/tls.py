"""Java's `ssl.*` settings to ours."""

from ..errors import OptionError
from ..security import keystores
from ..security.settings import Store, TlsSettings
from .raw import RawOptions


def tls_settings(raw: RawOptions, prefix: str, shown: str | None = None) -> TlsSettings:
    """`shown` is the prefix for messages, where the user wrote another."""
    shown = shown or prefix

    def store(kind: str, *inline: str, key_password: str | None = None) -> Store | None:
        raw[f"{prefix}{kind}.type"]  # Refuses a kind of store that we cannot read.
        path, texts = raw[f"{prefix}{kind}.location"], [raw[prefix + name] or "" for name in inline]
        if path and any(texts):
            raise OptionError(f"Set either {shown}{kind}.location or {shown}{inline[0]}, and not both.")
        if not path and not any(texts):
            return None
        option = f"{shown}{kind}.location" if path else " and ".join(shown + name for name in inline)
        password = raw[f"{prefix}{kind}.password"]
        return Store(option, path, kind == "keystore", "\n".join(texts), password, key_password)

    trust = store("truststore", "truststore.certificates")
    keys = store("keystore", "keystore.key", "keystore.certificate.chain", key_password=raw[prefix + "key.password"])
    return TlsSettings(
        prefix=shown,
        trusted=keystores.read(trust),
        identity=keystores.read(keys),
        verify_host=raw[prefix + "endpoint.identification.algorithm"],
        versions=raw[prefix + "enabled.protocols"],
        ciphers=raw[prefix + "cipher.suites"] or (),
        stores=(trust, keys),
    )
