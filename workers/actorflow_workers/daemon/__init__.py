"""The worker: a daemon that starts actors for clients on other machines."""
