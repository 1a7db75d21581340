"""Global memory: what it holds, and how long an access to it takes."""
