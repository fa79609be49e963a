"""The words for a count of tokens."""

from a2atap.model.tokens import TokenTotals
from a2atap.query.rows import Row


def token_counts(input_tokens: int | None, output_tokens: int | None) -> str:
    """Return "40 in, 7 out", without a count that is unknown."""
    counts = {"in": input_tokens, "out": output_tokens}
    return ", ".join(f"{count:,} {side}" for side, count in counts.items() if count is not None)


def tokens_of(row: Row) -> str:
    """Return the counts of a delegation or a model call. It is empty for any other row, and if none is known."""
    return token_counts(row["input_tokens"], row["output_tokens"]) if "input_tokens" in row.source.fields else ""


def total_tokens(totals: TokenTotals) -> str:
    """Return a run's counts as a phrase of its summary, or nothing if none is known."""
    counts = token_counts(totals.input_tokens, totals.output_tokens)
    return counts and f"tokens {'' if totals.is_complete else 'at least '}{counts}"
