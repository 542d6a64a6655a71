"""Whole numbers rounded to multiples and powers of two."""


def ceil_div(total: int, part: int) -> int:
    """How many parts cover the total."""
    return -(-total // part)


def round_up(value: int, multiple: int) -> int:
    """The least multiple that is not below the value."""
    return ceil_div(value, multiple) * multiple


def power_of_two_within(limit: int) -> int:
    """The greatest power of two that is not above the limit; at least 1."""
    return 1 << max(1, limit).bit_length() - 1
