"""`drain(query)`, the graceful way to stop a query. A package of that name would hide the function.

Spark offers no channel from the user's process to a query's runner, which under Spark Connect is on another host. So:

1. The runner shows its `mailbox`'s token in query progress, where `wait` finds it.
2. `request` evaluates the schema of a read that has the token as an option. That runs in a worker on the driver's host.
3. The worker leaves the request in the mailbox. The planner looks there before each batch, and answers there.
"""
