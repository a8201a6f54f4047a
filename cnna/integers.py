"""Whole-number arithmetic that Python lacks."""


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


def power_of_two_within(limit: int) -> int:
    """The largest that is at most `limit`."""
    return 1 << (limit.bit_length() - 1)
