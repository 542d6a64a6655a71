"""A module for each kind of result, which names it as its `_view`.

`document(result)` is the one function that says what a report of it holds, for any renderer.
`files(result, out, plot_format)` gives the path and the content of each file that `save` writes.
A view without one saves its JSON and its page.
"""
