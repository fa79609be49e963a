"""The query and assertion language, and the sources (calls, tasks and so on) that it reads.

`language` parses an expression and binds it to a source, which gives a condition. `eval` evaluates that condition on
rows. A condition is true, false or unknown for a row: it is unknown when the answer depends on something that the
recording lacks, such as redacted text or a reply that could not be decoded. The rows come from the store, through the
`Tables` interface.
"""
