"""The web page's detail pane: a `summary` of one row or agent, and a page at a time of each of its tabs.

    summary   The facts, the tabs that apply, and the calls behind the row
    content   The conversation with its artifacts, or what a captured call or an agent has in their place
    events    Each call and its events, with the gap before each
    traffic   One call's HTTP messages. The page derives the JSON, Raw and Original tabs from these

A page is `{total, rows}`. Each row has a key that stays the same while the recording grows.
"""
