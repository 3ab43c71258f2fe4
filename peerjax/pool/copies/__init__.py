"""Finds the rows that are copies of one another, exactly or nearly."""

from peerjax.pool.copies._find import find_copies, join_groups

__all__ = ["find_copies", "join_groups"]
