"""Where text comes from. An `Input` is something that the user named; it holds one `Source` of UTF-8 or several."""
