"""Running a proxy process, and a command behind it."""
