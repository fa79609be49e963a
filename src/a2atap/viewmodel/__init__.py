"""Decides what is shown about a run. The terminal, the TUI and the HTML page only decide how to draw it.

The functions here take rows from a recording, and return frozen dataclasses and named tuples of strings and numbers,
which `serialize.to_json` can write. Text comes as a `Label`: words whose control characters are already escaped, and
a tone such as "bad", for which each front end has its own colour. So a field or an outcome that is added here appears
in every front end, in the same words.

    labels, blocks  The labels and the blocks that everything else is made of
    overview        A run as a whole: the `tree`, the outline in `runs`, and the `lists`
    diagrams        The agent graph and the sequence, which are built a batch at a time
    comparison      How two runs differ
    detail          One row in full: its facts in `details`, its `conversation`, and the HTTP `messages` behind it
    pane            The same for the web page's detail pane, a page at a time
    content         Messages and artifacts as a person reads them: streamed text whole, and function calls as calls
    status          How something turned out: `outcomes`, `failures`, `silences`, and `findings` by their `priorities`
    captured        The words for a model, tool or HTTP call, its content in a detail, and counts of tokens
    cards, checks   An agent card as a person reads it; the results of a probe, a scenario or a document's rules
    peer_labels     The card's name for a peer that has only an address

A recording can be large, so the caller chooses how much is read. `tree` and `lists` describe only the rows that they
are given, which in the TUI are those on screen. Blocks are yielded one at a time, so a front end can stop when it has
enough. An export, which wants everything, reads through a `PreloadedRun` to avoid a query for each row.

To show a new kind of row, give it a `TreeRow` in `tree`, and its fields and blocks in `details`.
"""
