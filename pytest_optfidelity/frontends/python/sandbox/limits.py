"""Resource limits for one run of a script."""

TIMEOUT_SECONDS = 20.0
# The script's solve is needed only to continue its execution: the captured model is solved again later.
SOLVE_TIMEOUT_SECONDS = 2.0
MAX_MEMORY_BYTES = 2 * 2**30
MAX_THREAD_COUNT = 256
MAX_OPEN_FILE_COUNT = 32
# The total of all bytes written, including standard output and the report.
MAX_OUTPUT_BYTES = 64 * 2**20
MAX_FILE_COUNT = 1000


def format_timeout(timeout: float) -> str:
    return f"the script exceeded the timeout of {timeout:g} seconds"


def format_exit_failure(exit_code: int) -> str:
    """Return the error message for a nonzero `exit_code`, or an empty string for 0."""
    return f"the script's process crashed or was killed, with exit code {exit_code}" if exit_code else ""
