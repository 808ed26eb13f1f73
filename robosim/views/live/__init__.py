"""The live view in the browser. No other package imports viser."""
