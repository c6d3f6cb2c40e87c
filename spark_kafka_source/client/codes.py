"""Kafka's error codes as our exceptions."""

from kafka import errors

from ..errors import AccessError, ClusterError
from ..retry import Transient


def name_of(code: int) -> str:
    error = errors.for_code(code)
    return str(error.message) if error.errno == code else f"error code {code}"


def check(code: int, subject: object) -> None:
    """Raise unless `code` means success. `subject` names the topic, partition or group."""
    if code == 0:
        return
    error = errors.for_code(code)
    if error is errors.TopicAuthorizationFailedError:
        raise AccessError(f"Not authorised for {subject}. Grant this client Describe and Read on the topic.")
    if error is errors.GroupAuthorizationFailedError:
        raise AccessError(f"Not authorised for {subject}. Grant this client Read on the group.")
    answer = f"the broker answered {name_of(code)} for {subject}"
    if error.retriable or error is errors.UnknownError:
        raise Transient(answer)
    raise ClusterError(f"Kafka refused a request: {answer}. The broker's log may say why.")
