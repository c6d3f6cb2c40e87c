"""Exactly-once writes.

`protocol` holds every rule, and asks for what it needs in `requests`. `broker` carries those out, through
`coordinators` and `store`. `state` is what we keep in Kafka. `task` is an executor's part.
"""
