"""The HTML export: the Watch page in one file, with its data inside.

    page      Puts the file together
    runs      What the server would answer about each run as a whole
    details   The same for each row and agent, up to a size limit
    blocks    Compresses those answers in blocks, which the page inflates as it needs them

`static/export/backend.js` gives the answers to the views in the server's place.
"""
