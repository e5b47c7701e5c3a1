"""The views of the inbox, the task page and the history."""
