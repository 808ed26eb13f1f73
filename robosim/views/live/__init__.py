"""The live view in the browser. No other package imports viser.

`Session` (for `watch`) or `Monitor` (for `serve --watch`) says which world is on show. A `Viewer`
gets its frames from the service through a `Player`, and draws the `Viewport`, card and tabs of one
`Page`. In the controller's process, `Broadcast` publishes the table that the page shows.
"""
