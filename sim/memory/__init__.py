"""Global and local memory: what they hold, and how long an access to them takes."""
